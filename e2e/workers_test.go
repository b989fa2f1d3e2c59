package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// cable is a stable address for a server's cluster port, which a test can unplug.
type cable struct {
	mu     sync.Mutex
	target string // empty while unplugged
	conns  []net.Conn
}

// startCluster returns a server whose workers reach it through a cable.
func startCluster(t *testing.T) (*testkit.Server, *cable) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c := new(cable)
	t.Cleanup(func() {
		_ = listener.Close()
		c.unplug()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.connect(conn)
		}
	}()
	s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0", "--cluster-advertise", listener.Addr().String())
	c.plug(s)
	return s, c
}

func (c *cable) connect(near net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	far, err := net.Dial("tcp", c.target)
	if err != nil {
		_ = near.Close()
		return
	}
	c.conns = append(c.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			_ = ends[0].Close()
		}()
	}
}

func (c *cable) plug(s *testkit.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.target = s.ClusterAddress()
}

func (c *cable) unplug() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.target, c.conns = "", nil
}

func on(w *testkit.Worker) testkit.JSON { return testkit.JSON{"worker": w.Name} }

func waitSilent(s *testkit.Server, id string) {
	s.WaitBlock(id, "its worker's silence", func(b testkit.Block) bool { return b.Reason != nil && b.Reason.Code == "worker_silent" })
}

func TestWorkersRefuseBadRequests(t *testing.T) {
	t.Parallel()
	alone := testkit.StartServer(t)
	assert.Contains(t, alone.Post("/workers", testkit.JSON{"name": "a"}).Problem(http.StatusConflict).Detail, "--cluster-listen")
	assert.JSONEq(t, `{"workers":[]}`, string(alone.Get("/workers").Body))
	alone.Post("/blocks", testkit.JSON{"worker": "any"}).Problem(http.StatusUnprocessableEntity)
	alone.Post("/blocks", testkit.JSON{"worker": "nobody"}).Problem(http.StatusUnprocessableEntity)
	for _, args := range [][]string{{"--join", "nonsense"}, {}} {
		output, status := alone.Run(append([]string{"worker", "--data-dir", t.TempDir()}, args...)...)
		assert.NotZero(t, status)
		assert.Contains(t, output, "join string")
	}

	s, _ := startCluster(t)
	for _, name := range []string{"", "any", "local", "a b", "../a", "*"} {
		s.Post("/workers", testkit.JSON{"name": name}).Problem(http.StatusUnprocessableEntity)
	}
	s.NewWorker("a")
	s.Post("/workers", testkit.JSON{"name": "a"}).Problem(http.StatusConflict)
	s.Post("/blocks", testkit.JSON{"worker": "any"}).Problem(http.StatusServiceUnavailable)
	s.Post("/workers/b/drain", nil).Problem(http.StatusNotFound)
}

func TestOnlyTheJoinStringLetsAWorkerIn(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	a, b := s.StartScriptedWorker("a"), s.NewWorker("b")
	assert.NotContains(t, s.Log()+a.Log()+string(s.Get("/workers").Body), a.Join)
	dial := func(text string, alter func(*wire.Join)) error {
		join, err := wire.ParseJoin(text)
		require.NoError(t, err)
		alter(&join)
		_, err = join.Dial(t.Context(), wire.Hello{Purpose: wire.ForLink, Instance: "other"})
		return err
	}
	require.ErrorIs(t, dial(b.Join, func(j *wire.Join) { j.Name = "a" }), wire.ErrRevoked)
	require.ErrorContains(t, dial(b.Join, func(j *wire.Join) { j.Pin = wire.Digest(nil) }), "certificate")
	require.ErrorContains(t, dial(b.Join, func(j *wire.Join) { j.Addresses = []string{strings.TrimPrefix(s.URL, "http://")} }), "--cluster-listen")
	require.ErrorContains(t, dial(a.Join, func(*wire.Join) {}), "another worker is connected")
	assert.Contains(t, a.Listed().Get("problem").String(), "another worker is connected")
	assert.Equal(t, "hello", s.Ask(s.NewBlock(on(a)), "say hello").Text)
	testkit.WaitFor(t, "the problem to pass", func() bool { return !a.Listed().Get("problem").Exists() })
}

func TestCopiedJoinStringDoesNotReplaceASilentWorker(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w")
	id, message, _ := busySession(t, s, on(w), w.Work, "say after")
	cable.unplug()
	s.Restart()

	join, err := wire.ParseJoin(w.Join)
	require.NoError(t, err)
	join.Addresses = []string{s.ClusterAddress()}
	_, err = join.Dial(t.Context(), wire.Hello{Purpose: wire.ForLink, StoreID: "other", Instance: "other"})
	require.ErrorContains(t, err, "another data directory")

	cable.plug(s)
	testkit.WriteFile(t, filepath.Join(w.Work, "go"), "")
	assert.Equal(t, "after", s.WaitResult(id, message).Text)
}

func TestPlacementFollowsAgentsSlotsAndDraining(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	a, b, bare := s.StartScriptedWorker("a", "--slots", "1"), s.StartScriptedWorker("b", "--slots", "1"), s.NewWorker("bare")
	bare.Start()
	assert.JSONEq(t, `["demo"]`, bare.Listed().Get("agents").Raw)
	anywhere := testkit.JSON{"worker": "any", "agent": "claude"}

	first, message, _ := busySession(t, s, anywhere, s.Work)
	assert.Equal(t, []string{"a", a.Work}, []string{s.Block(first).Worker, s.Block(first).Cwd})
	assert.EqualValues(t, 1, a.Listed().Get("used").Int())
	assert.Equal(t, b.Name, s.Block(s.NewBlock(anywhere)).Worker)
	assert.Contains(t, s.Post("/blocks", testkit.JSON{"worker": "any", "agent": "codex"}).Problem(http.StatusUnprocessableEntity).Detail, "not installed")

	second := s.NewBlock(on(a))
	queued := s.Send(second, "say second")
	s.Post("/workers/a/drain", nil).Expect(http.StatusNoContent)
	assert.Equal(t, b.Name, s.Block(s.NewBlock(anywhere)).Worker)
	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	assert.Equal(t, event.StatusOK, s.WaitResult(first, message).Status)
	assert.Contains(t, s.WaitBlock(second, "a reason", func(b testkit.Block) bool { return b.Reason != nil }).Reason.Message, "draining")
	s.Post("/workers/a/undrain", nil).Expect(http.StatusNoContent)
	assert.Equal(t, "second", s.WaitResult(second, queued).Text)
}

func TestSilentWorkerLosesNothing(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w")
	done := filepath.Join(w.Work, "done")
	busy, message, _ := busySession(t, s, on(w), w.Work, "big 3000000", "say after", "touch "+done)
	stopped, _, stoppedAgent := busySession(t, s, on(w), s.Work)
	idle := s.NewBlock(on(w))
	s.Ask(idle, "say first")
	late := s.Post("/runs", testkit.JSON{"worker": "w", "prompt": "hang", "timeout": "6s"}).Block().ID
	testkit.WaitFor(t, "the run's process", func() bool { return len(w.ScriptedProcesses(t)) == 4 })
	lateAgent := testkit.Process{Identity: ptable.Identify(w.ScriptedProcesses(t)[3].PID)}

	cable.unplug()
	testkit.WriteFile(t, filepath.Join(w.Work, "go"), "")
	assert.Equal(t, "worker_silent", s.Post("/blocks/"+stopped+"/stop", nil).Problem(http.StatusServiceUnavailable).Code)
	waitSilent(s, busy)
	second := s.Send(idle, "say second")
	waitSilent(s, idle)
	s.Kill9()
	s.Start()
	s.Get("/blocks/" + busy + "/diff").Problem(http.StatusServiceUnavailable)
	testkit.WaitForFile(t, done)
	testkit.WaitGone(t, lateAgent)
	assert.Equal(t, "running", s.Block(busy).State)
	assert.True(t, stoppedAgent.Alive())

	cable.plug(s)
	assert.Equal(t, "after", s.WaitResult(busy, message).Text)
	assert.EqualValues(t, 3000000, s.Events(busy).OfType(event.TypeText)[1].Blob.Bytes)
	assert.Equal(t, "second", s.WaitResult(idle, second).Text)
	assert.Equal(t, event.StatusCancelled, s.WaitSettled(stopped).Result.Status)
	assert.False(t, stoppedAgent.Alive())
	assert.Equal(t, event.StatusTimeout, s.WaitSettled(late).Result.Status)
	assert.Equal(t, []string{"say first", "say second"}, w.ScriptedProcesses(t)[2].Prompts)
}

func TestFullBufferEndsTheAgentAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w", "--buffer-mib", "1")
	listening := s.NewBlock(on(w))
	assert.Equal(t, event.StatusOK, s.Ask(listening, "flood 600 5000").Status, "while the server listens, the agent only waits")

	id, message, agent := busySession(t, s, on(w), w.Work, "flood 100000 5000")
	cable.unplug()
	testkit.WriteFile(t, filepath.Join(w.Work, "go"), "")
	testkit.WaitGone(t, agent)
	cable.plug(s)
	assert.Contains(t, s.WaitResult(id, message).Error.Message, "buffer of 1 MiB")
	assert.InDelta(t, 450, len(s.Events(id).OfType(event.TypeText)), 250, "the buffer, and what was in the pipe")
	assert.NotZero(t, s.Block(listening).PID())
}

func TestDeadWorkerInterruptsItsBlocks(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s, _ := startCluster(t)
			w := s.StartScriptedWorker("w")
			id, message, agent := busySession(t, s, on(w), w.Work)
			w.Signal(signal)
			w.Wait()
			assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, message).Status)
			assert.True(t, s.Block(id).Interrupted())
			testkit.WaitGone(t, agent)

			w.WaitOnline(false)
			again := s.Send(id, "say again")
			w.Start()
			assert.Equal(t, "again", s.WaitResult(id, again).Text)
		})
	}
}

func TestWorkerThatDiedOutOfReachStillDeliversItsOutput(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w")
	said := filepath.Join(w.Work, "said")
	id, message, _ := busySession(t, s, on(w), w.Work, "say unheard", "touch "+said, "hang")
	cable.unplug()
	testkit.WriteFile(t, filepath.Join(w.Work, "go"), "")
	testkit.WaitForFile(t, said)
	waitSilent(s, id)
	w.Signal(syscall.SIGKILL)
	w.Wait()
	complaints := func() int { return strings.Count(w.Log(), "cannot connect") }
	earlier := complaints()
	w.Launch()
	testkit.WaitFor(t, "the new worker", func() bool { return complaints() > earlier })

	cable.plug(s)
	assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, message).Status)
	assert.Equal(t, []string{"before", "unheard"}, s.Events(id).Texts(event.TypeText))
}

func TestRemovedWorkerEndsWithItsAgents(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	w := s.StartScriptedWorker("w")
	id, message, agent := busySession(t, s, on(w), w.Work)
	s.Delete("/workers/w").Expect(http.StatusNoContent)
	assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, message).Status)
	assert.Equal(t, 1, w.Wait())
	assert.Contains(t, w.Log(), "has been removed")
	assert.False(t, agent.Alive())

	s.Restart()
	assert.Contains(t, s.Ask(id, "say again").Error.Message, `no worker "w"`)
	s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
}

func TestStoppingAWorkerCostsABatchOnlyWhatRanThere(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	w := s.StartScriptedWorker("w", "--slots", "1")
	items := []testkit.JSON{{"prompt": "hang"}, {"prompt": "say one"}, {"prompt": "say two"}}
	batch := "/batches/" + s.Post("/batches", testkit.JSON{"defaults": on(w), "items": items}).Expect(http.StatusCreated).Field("id").String()
	testkit.WaitFor(t, "the first prompt", func() bool {
		all := w.ScriptedProcesses(t)
		return len(all) == 1 && len(all[0].Prompts) == 1
	})
	w.Signal(syscall.SIGTERM)
	require.Zero(t, w.Wait())
	w.Start()
	assert.EqualValues(t, 0, s.Get(batch+"?wait=done").Field("counts.error").Int())
	assert.Contains(t, string(s.Get(batch+"/results").Body), `"two"`)
}

func TestClaudeOnAWorkerHasItsWorktreeToolsAndRestore(t *testing.T) {
	t.Parallel()
	model := mockmodel.Start(t)
	s, _ := startCluster(t)
	w := s.NewWorker("w")
	w.UseClaude(t, model.URL)
	w.Start()
	w.NewRepository(t, "work")

	created := s.Post("/blocks", testkit.JSON{"worker": "w", "worktree": true, "subagents": true, "permission_mode": "accept_edits"})
	id := created.Block().ID
	assert.Contains(t, created.Field("worktree.path").String(), w.DataDir)
	s.Ask(id, mockmodel.Script("sh echo new > created", `call subagents {"tasks":[{"prompt":"[[say From below.]]"}]}`, "say Delegated."))
	s.WaitSettled(id)
	child := s.Get("/blocks/" + id + "/tree").Field("blocks.1")
	assert.Equal(t, []string{"w", "From below."}, []string{child.Get("worker").String(), child.Get("result.text").String()})
	assert.Equal(t, "created", s.Get("/blocks/"+id+"/diff").Field("files.0.path").String())

	s.Control(id, "stop")
	require.NoError(t, os.RemoveAll(filepath.Join(w.Home, ".claude", "projects")))
	assert.Equal(t, "Back.", s.Ask(id, mockmodel.Script("say Back.")).Text)
	assert.Equal(t, []event.Outcome{event.DividerResumed}, s.Events(id).Outcomes(event.TypeDivider))
}

func TestRestoredBackupHasItsWorkersButNotTheirLaterAgents(t *testing.T) {
	t.Parallel()
	s, cable := startCluster(t)
	w := s.StartScriptedWorker("w")
	id := s.NewBlock(on(w))
	s.Ask(id, "say first")
	agent := testkit.FindProcess(t, s.Block(id).PID())
	backup := s.Get("/backup").Expect(http.StatusOK).Body
	s.Ask(id, "say second")
	s.Ask(id, "say third") // with which the worker hears that the second is stored

	s.Stop()
	require.NoError(t, os.RemoveAll(s.DataDir))
	testkit.WriteFile(t, filepath.Join(s.DataDir, "belay.db"), string(backup))
	s.Start()
	cable.plug(s)

	s.WaitBlock(id, "the banner", testkit.Block.Interrupted)
	testkit.WaitGone(t, agent)
	assert.Equal(t, "again", s.Ask(id, "say again").Text)
	assert.Equal(t, []string{"first", "again"}, s.Events(id).Texts(event.TypeText))
}
