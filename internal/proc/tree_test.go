package proc

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/internal/proc/ptable"
)

// family starts a plain child, one in a new session, an orphan in a new session
// and a child with no environment. It prints their pids and its own, and exits on a line of input.
const family = `
sleep 600 & a=$!
setsid sleep 600 & b=$!
c=$(setsid sleep 600 >/dev/null & echo $!)
env -i sleep 600 & d=$!
echo $$ $a $b $c $d
while :; do read line && exit; sleep 600 & wait $!; done`

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "hello" {
		fmt.Println("hello")
		return
	}
	if len(os.Args) > 3 && os.Args[1] == "serve" {
		serve(os.Args[2], os.Args[3])
		return
	}
	goleak.VerifyTestMain(m)
}

// serve stands in for a server. For each line of its input it runs the script, and prints what that prints.
func serve(dataDir, script string) {
	host, err := NewLocal(LocalConfig{DataDir: dataDir})
	for input := bufio.NewScanner(os.Stdin); err == nil && input.Scan(); {
		spec := Spec{Command: shell(script), Files: map[string][]byte{"secret": nil}}
		if script == Self {
			spec.Command = Command{Path: Self, Args: []string{"hello"}}
		}
		var p Process
		if p, err = host.Start(context.Background(), spec); err == nil {
			fmt.Println((<-p.Output()).Lines[0].Text)
		}
	}
	fmt.Println(err)
}

// startServer runs serve from a binary, and returns it with a function that makes it start a process.
func startServer(t *testing.T, binary, dataDir, script string) (*exec.Cmd, func() string) {
	t.Helper()
	server := exec.Command(binary, "serve", dataDir, script)
	server.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	stdin, err := server.StdinPipe()
	require.NoError(t, err)
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	lines := bufio.NewScanner(stdout)
	return server, func() string {
		_, err := fmt.Fprintln(stdin)
		require.NoError(t, err)
		require.True(t, lines.Scan())
		return lines.Text()
	}
}

func needsSetsid(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("setsid"); err != nil {
		require.Empty(t, os.Getenv("BELAY_TEST_ALL"), "setsid is missing")
		t.Skip("setsid is missing")
	}
}

func lookUp(t *testing.T, pids string) []ptable.Entry {
	t.Helper()
	var entries []ptable.Entry
	for field := range strings.FieldsSeq(pids) {
		pid, err := strconv.Atoi(field)
		require.NoError(t, err, pids)
		entry, err := ptable.Lookup(pid)
		require.NoError(t, err)
		entries = append(entries, entry)
	}
	return entries
}

func alive(entries []ptable.Entry) (pids []int) {
	for _, entry := range entries {
		if entry.Alive() {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	t.Parallel()
	needsSetsid(t)
	const stubborn = "trap '' TERM;"
	killed := Exit{Code: -1, Signal: "SIGKILL"}
	for name, c := range map[string]struct {
		prelude string
		end     func(host *Local, p Process, keeperPID int)
		want    Exit
	}{
		"exit":      {"", func(_ *Local, p Process, _ int) { p.Write(Input{Seq: 1, Data: []byte("\n")}) }, Exit{}},
		"terminate": {"trap 'exit 7' TERM;", func(_ *Local, p Process, _ int) { p.Terminate(time.Hour) }, Exit{Code: 7}},
		"grace over": {stubborn, func(_ *Local, p Process, _ int) {
			p.Terminate(50 * time.Millisecond)
			p.Terminate(time.Hour)
		}, killed},
		"kill": {stubborn, func(_ *Local, p Process, _ int) {
			p.Terminate(time.Hour)
			p.Kill()
		}, killed},
		"close": {stubborn, func(host *Local, _ Process, _ int) { _ = host.Close() }, killed},
		"keeper interrupted": {"", func(_ *Local, _ Process, pid int) { _ = syscall.Kill(pid, syscall.SIGINT) },
			Exit{Code: -1, Signal: "SIGTERM", Cause: "its keeper was sent SIGINT"}},
		"keeper killed": {stubborn, func(_ *Local, _ Process, pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) },
			Exit{Code: -1, Signal: "SIGKILL", Cause: "its keeper was killed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := newHost(t, t.TempDir())
			p := start(t, host, Spec{Command: shell(c.prelude + family), Files: map[string][]byte{"secret": nil}})
			tree := lookUp(t, next(t, p).Lines[0].Text)
			require.Equal(t, p.PID(), tree[0].PID)
			keeper := lookUp(t, strconv.Itoa(tree[0].Parent))[0]

			c.end(host, p, keeper.PID)
			_, exit := finish(t, p)
			assert.Equal(t, c.want, exit)
			assert.Empty(t, alive(tree))
			assertNoState(t, host.stateRoot)
			if name == "keeper killed" {
				tree = nil // reaping them falls to init
			}
			for _, entry := range append(tree, keeper) {
				now, _ := ptable.Lookup(entry.PID)
				assert.NotEqual(t, entry.Identity, now.Identity, "a zombie")
			}
		})
	}
}

func assertNoState(t *testing.T, stateRoot string) {
	t.Helper()
	left, err := os.ReadDir(stateRoot)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	host := newHost(t, t.TempDir())
	_, exit := finish(t, start(t, host, Spec{Command: shell("sleep 600"), Timeout: 50 * time.Millisecond}))
	assert.Equal(t, Exit{Code: -1, Signal: "SIGKILL", TimedOut: true}, exit)
	_, exit = finish(t, start(t, host, Spec{Command: shell("true"), Timeout: time.Hour}))
	assert.Equal(t, Exit{}, exit)
}

func TestKilledServerTakesItsProcessesAlong(t *testing.T) {
	t.Parallel()
	needsSetsid(t)
	dataDir, saved := t.TempDir(), filepath.Join(t.TempDir(), "saved")
	// It saves only after printing more than a pipe holds.
	server, run := startServer(t, os.Args[0], dataDir, `trap 'head -c 1000000 /dev/zero && : >`+saved+`; exit' TERM;`+family)
	tree := lookUp(t, run())
	tree = append(tree, lookUp(t, strconv.Itoa(tree[0].Parent))...)

	require.NoError(t, server.Process.Kill())
	require.Eventually(t, func() bool { return len(alive(tree)) == 0 }, patience, 10*time.Millisecond)
	assert.FileExists(t, saved)
	assertNoState(t, filepath.Join(dataDir, "processes"))
}

// orphan returns a tree whose server and keeper have been killed together.
func orphan(t *testing.T, dataDir, script string) []ptable.Entry {
	t.Helper()
	server, run := startServer(t, os.Args[0], dataDir, "trap '' TERM;"+script)
	tree := lookUp(t, run())
	t.Cleanup(func() {
		for _, entry := range tree {
			assert.NoError(t, entry.Kill())
		}
	})
	require.NoError(t, server.Process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(server.Process.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(tree[0].Parent, syscall.SIGKILL))
	require.NoError(t, server.Process.Kill())
	return tree
}

func TestSweepEndsSurvivors(t *testing.T) {
	t.Parallel()
	needsSetsid(t)
	dataDir := t.TempDir()
	tree := orphan(t, dataDir, family)
	stranger := orphan(t, t.TempDir(), "echo $$; exec sleep 600")
	require.Len(t, alive(tree), len(tree))

	host := newHost(t, dataDir)
	require.NoError(t, host.Sweep(t.Context()))
	assert.Empty(t, alive(tree))
	assert.Len(t, alive(stranger), 1)
	assertNoState(t, host.stateRoot)
}

func TestOutputHeldOpenFromOutsideDoesNotDelayTheExit(t *testing.T) {
	t.Parallel()
	p := start(t, newHost(t, t.TempDir()), Spec{Command: shell("read line; printf last")})
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", p.PID()), os.O_WRONLY, 0)
	if err != nil {
		t.Skip("needs Linux's /proc")
	}
	defer held.Close()
	p.Write(Input{Seq: 1, Data: []byte("\n")})
	lines, _ := finish(t, p)
	assert.Equal(t, []Line{{Text: "last"}}, lines)
}

func TestBinaryMayBeDeleted(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/exe"); err != nil {
		t.Skip("needs Linux's /proc")
	}
	binary := filepath.Join(t.TempDir(), "belay")
	require.NoError(t, exec.Command("cp", os.Args[0], binary).Run())
	_, run := startServer(t, binary, t.TempDir(), Self)
	require.NoError(t, os.Remove(binary))
	assert.Equal(t, "hello", run())
}

func TestLingering(t *testing.T) {
	t.Parallel()
	needsSetsid(t)
	host := newHost(t, t.TempDir())
	for script, want := range map[string]bool{
		`sleep 600 & echo ready`:                      false,
		`setsid sh -c 'echo ready; exec sleep 600' &`: true,
		`(sleep 600 &); echo ready`:                   true,
	} {
		p := start(t, host, Spec{Command: shell(script + "\nread line")})
		next(t, p)
		lingering, err := p.Lingering(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, lingering, script)
	}
}
