package keeper

import (
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc/ptable"
)

func TestSweepSignalsOnlyTheRecordedProcess(t *testing.T) {
	for name, c := range map[string]struct {
		alter    func(*record)
		survives bool
	}{
		"the same process": {func(*record) {}, false},
		"a reused pid":     {func(r *record) { r.command.Start--; r.keeper = r.command }, true},
		"an earlier boot":  {func(r *record) { r.bootID = "earlier" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			sleeper := exec.Command("sleep", "600")
			require.NoError(t, sleeper.Start())
			defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
			id, stateDir := ptable.Identify(sleeper.Process.Pid), t.TempDir()
			r := newRecord()
			r.keeper = ptable.Identity{}
			require.NoError(t, r.save(stateDir))
			r.command = id
			c.alter(&r)
			require.NoError(t, r.save(stateDir))

			unkillable, err := Sweep(t.Context(), stateDir)
			require.NoError(t, err)
			assert.Empty(t, unkillable)
			assert.Equal(t, c.survives, id.Alive())
			assert.NoDirExists(t, stateDir)
		})
	}
}

func TestSweepRemovesADamagedRecord(t *testing.T) {
	stateDir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(stateDir, "record"), []byte("\x00\x00\n"), 0o600))
	_, err := Sweep(t.Context(), stateDir)
	require.NoError(t, err)
	assert.NoDirExists(t, stateDir)
}

// A new import can put off the keeper's init until the whole program has been initialised.
func TestImportsStayEarly(t *testing.T) {
	early := []string{
		"bufio", "bytes", "context", "errors", "io", "io/fs", "math/rand/v2", "os", "os/signal", "slices", "strconv",
		"strings", "sync", "syscall", "time", "golang.org/x/sys/unix", "github.com/belay/belay/internal/proc/ptable",
	}
	for _, dir := range []string{".", "../ptable"} {
		pkg, err := build.ImportDir(dir, 0)
		require.NoError(t, err)
		assert.Subset(t, early, pkg.Imports)
	}
}
