package proc

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc/ptable"
)

// runBriefly returns the keeper that a script had, and what the script printed.
func runBriefly(t *testing.T, host *Local, script string) (keeper ptable.Identity, printed string) {
	t.Helper()
	p := start(t, host, Spec{Command: shell("echo $PPID; read line; " + script), Brief: true})
	keeper = lookUp(t, next(t, p).Lines[0].Text)[0].Identity
	p.Write(Input{Seq: 1, Data: []byte("\n")})
	lines, exit := finish(t, p)
	require.Equal(t, Exit{}, exit)
	p.Kill() // too late, and it must not reach the keeper's next job
	for _, line := range lines {
		printed += line.Text + "\n"
	}
	return keeper, printed
}

func isReaped(id ptable.Identity) bool { return ptable.Identify(id.PID) != id }

func TestBriefCommandsShareAKeeperAndNothingElse(t *testing.T) {
	t.Parallel()
	needsSetsid(t)
	host := newHost(t, t.TempDir())
	start(t, host, Spec{Command: shell("read line")})
	const script = `setsid sleep 600 >/dev/null 2>&1 & echo $!; ls /proc/self/fd; ulimit -n; grep -E 'Sig(Blk|Ign)' /proc/self/status`
	keepers, inherited := map[ptable.Identity]bool{}, map[string]bool{}
	const commands = 20
	for range commands {
		keeper, printed := runBriefly(t, host, script)
		straggler, rest, _ := strings.Cut(printed, "\n")
		assert.NoDirExists(t, "/proc/"+straggler)
		keepers[keeper], inherited[rest] = true, true
	}
	assert.Less(t, len(keepers), commands)
	assert.Len(t, inherited, 1)
	for keeper := range keepers {
		require.Eventually(t, func() bool { return isReaped(keeper) }, patience, 10*time.Millisecond)
	}
}

func TestADeadSpareIsPassedOverAndAHostThatRunsNothingHasNone(t *testing.T) {
	t.Parallel()
	host := newHost(t, t.TempDir())
	agent := start(t, host, Spec{Command: shell("read line")})
	dead, _ := runBriefly(t, host, "true")
	require.NoError(t, dead.Signal(syscall.SIGKILL))
	require.Eventually(t, func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", dead.PID))
		return !dead.Alive() && len(threads) <= 1
	}, patience, time.Millisecond)

	spare, _ := runBriefly(t, host, "true")
	agent.Kill()
	finish(t, agent)
	assert.True(t, isReaped(dead) && isReaped(spare))
}
