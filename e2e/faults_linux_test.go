package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
)

func TestSurvivorsOfAKilledKeeperAreGoneBeforeTheServerServesAgain(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id, child := s.NewBlock(nil), filepath.Join(s.Work, "child")
	s.Send(id, testkit.Lines("stubborn", "setsid "+child, "hang"))
	command := testkit.WaitForPIDFile(t, child)
	agent, err := ptable.Lookup(s.Block(id).PID())
	require.NoError(t, err)
	keeper := testkit.FindProcess(t, agent.Parent)

	// Stopped first, the keeper cannot act on the server's end.
	require.NoError(t, syscall.Kill(keeper.PID, syscall.SIGSTOP))
	s.Kill9()
	require.NoError(t, keeper.Kill())
	testkit.WaitGone(t, keeper)
	require.True(t, command.Alive())

	s.Start()
	assert.False(t, agent.Alive())
	assert.False(t, command.Alive())
	assert.True(t, s.Block(id).Interrupted())
	assert.Equal(t, "back", s.Ask(id, "say back").Text)
}

// inOwnMounts runs the test again in a mount namespace of its own, and reports whether this is that run.
func inOwnMounts(t *testing.T) bool {
	if os.Getenv("BELAY_TEST_OWN_MOUNTS") != "" {
		return true
	}
	testkit.Binary(t)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "BELAY_TEST_OWN_MOUNTS=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		testkit.Skip(t, "it needs a mount namespace: %v", err)
	}
	require.NoError(t, err, "%s", output)
	return false
}

func TestAFullDiskIsReportedLosesNothingAndIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	s := testkit.NewServer(t)
	s.UseScripted(t)
	defer mountSmallDisk(t, s.Sandbox)()
	ballast := filepath.Join(s.DataDir, "ballast")
	require.NoError(t, os.WriteFile(ballast, make([]byte, 20<<20), 0o600))
	s.Start()
	defer s.Stop()
	id, waiting, pidFile := s.NewBlock(nil), s.NewBlock(nil), filepath.Join(s.Work, "pid")
	s.Send(waiting, "hang")
	socket := s.Dial("block_id=" + id)

	// It has no room even to wait in, and takes none from what follows.
	tooMuch := s.Post("/blocks/"+waiting+"/messages", testkit.JSON{"text": strings.Repeat("x", 8<<20)})
	assert.Contains(t, tooMuch.Problem(http.StatusInsufficientStorage).Detail, "cannot take the request's body")

	flood := s.Send(id, testkit.Lines("touch "+pidFile, "flood 100000 500", "hang"))
	testkit.WaitGone(t, testkit.WaitForPIDFile(t, pidFile)) // unread, it would go on editing files

	var acknowledged []string
	for {
		reply := s.Post("/blocks/"+waiting+"/messages", testkit.JSON{"text": strings.Repeat("x", 100_000)})
		if reply.Status != http.StatusAccepted {
			assert.Equal(t, "storage_full", reply.Problem(http.StatusInsufficientStorage).Code)
			break
		}
		acknowledged = append(acknowledged, reply.Message().ID)
	}
	s.Get("/blocks").Expect(http.StatusOK)

	require.NoError(t, os.Remove(ballast))
	result := s.WaitResult(id, flood)
	assert.Equal(t, event.CodeStorage, result.Error.Code)
	assert.Contains(t, result.Error.Message, "is full")
	socket.UntilEvent(event.TypeResult)
	assert.True(t, assert.ObjectsAreEqual(s.Events(id), socket.Events), "a client saw exactly what is stored")
	assert.Len(t, s.Messages(waiting), 1+len(acknowledged))
	assert.Equal(t, "again", s.Ask(id, "say again").Text)
	s.Control(waiting, "stop")
}

// mountSmallDisk gives a sandbox's data directory 24 MiB.
func mountSmallDisk(t *testing.T, box *testkit.Sandbox) (unmount func()) {
	t.Helper()
	dir := box.Mkdir(t, "data")
	require.NoError(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"))
	return func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }
}

func TestATrialThatFillsTheDiskPausesItsBatchAndIsNotCountedAgainstItsAgent(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	s := testkit.NewServer(t)
	defer mountSmallDisk(t, s.Sandbox)()
	s.Start()
	defer s.Stop()
	fillDiskInEachStep(t, s, "", s.DataDir)
}

func TestAFullDiskOnAWorkerPausesItsBatches(t *testing.T) {
	t.Parallel()
	if !inOwnMounts(t) {
		return
	}
	s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
	w := s.NewWorker("box")
	defer mountSmallDisk(t, w.Sandbox)()
	w.Start()
	fillDiskInEachStep(t, s, w.Name, w.DataDir)

	ballast := filepath.Join(w.DataDir, "ballast")
	require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 30<<20), 0o600), unix.ENOSPC)
	ungraded := "/batches/" + startTrials(s, testkit.JSON{"worker": w.Name}, testkit.JSON{"prompt": "say hi"})
	require.Equal(t, "storage_full", s.Get(ungraded+"?wait=true&timeout=30s").Field("reason.code").Str)
	require.NoError(t, os.Remove(ballast))
	s.Post(ungraded+"/resume", nil).Expect(http.StatusOK)
	assert.EqualValues(t, 1, s.Get(ungraded+"?wait=true").Field("counts.ok").Int())
}

// fillDiskInEachStep has a trial fill the disk of a worker's data directory, and then pass once it no longer does.
func fillDiskInEachStep(t *testing.T, s *testkit.Server, worker, dataDir string) {
	t.Helper()
	repository, large := s.NewRepository(t, "app"), s.Mkdir(t, "large")
	mark := filepath.Join(large, "mark")
	fill := "[ ! -e " + mark + " ] || head -c 30000000 /dev/zero >big"

	for what, item := range map[string]testkit.JSON{
		"the copy":   {"copy": true, "cwd": large},
		"the set-up": {"copy": true, "setup": fill},
		"the agent":  {"worktree": true, "prompt": "run " + fill},
		"the check":  {"copy": true, "checks": []testkit.JSON{{"command": fill}}},
	} {
		require.NoError(t, os.WriteFile(mark, make([]byte, 30<<20), 0o600))
		batch := startTrials(s, testkit.JSON{"worker": worker, "cwd": repository, "prompt": "say hi", "checks": []testkit.JSON{{"command": "true"}}}, item)
		reason := s.Get("/batches/" + batch + "?wait=true&timeout=30s").Field("reason.code").Str
		require.Equal(t, "storage_full", reason, "%s: %s", what, trialsOf(s, batch, "result"))
		left, _ := os.ReadDir(filepath.Join(dataDir, "copies"))
		assert.Empty(t, left, what)

		require.NoError(t, os.Remove(mark))
		s.Post("/batches/"+batch+"/resume", nil).Expect(http.StatusOK)
		s.Get("/batches/" + batch + "?wait=true")
		assert.Equal(t, []string{"pass"}, trialsOf(s, batch, "result.verdict"), what)
	}
	s.WaitNoWorkspaces(repository)
}

func TestRunningOutOfDescriptorsIsReportedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	live, fresh := s.NewBlock(nil), s.NewBlock(nil)
	s.Ask(live, "say before")
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID()))
	require.NoError(t, err)
	var usual unix.Rlimit
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, nil, &usual))
	// Enough for a connection or two, and too few for a process's pipes.
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(len(open) + 5), Max: usual.Max}, nil))

	for range 3 {
		result := s.Ask(fresh, "say refused")
		require.Equal(t, event.StatusError, result.Status)
		assert.Contains(t, result.Error.Message, "too many open files")
	}
	assert.Equal(t, "during", s.Ask(live, "say during").Text)

	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_NOFILE, &usual, nil))
	assert.Equal(t, "after", s.Ask(fresh, "say after").Text)
}
