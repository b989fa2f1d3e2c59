package testkit

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// Worker is the real binary as a worker of a Server, in a sandbox of its own.
type Worker struct {
	*Sandbox
	Name, Join, DataDir string
	// Args follow --join and --data-dir at each start, and Prefix comes before the binary.
	Args, Prefix []string
	// Program, unless empty, is run in place of the binary under test.
	Program string

	t       testing.TB
	server  *Server
	cmd     *exec.Cmd
	process Process
}

// NewWorker adds a worker to a server that has --cluster-listen, to set up and then Start.
func (s *Server) NewWorker(name string, args ...string) *Worker {
	s.t.Helper()
	w := &Worker{Sandbox: NewSandbox(s.t), Name: name, Args: args, t: s.t, server: s}
	w.DataDir = filepath.Join(w.Dir, "data")
	w.Env["GORACE"] = s.Env["GORACE"]
	w.Join = s.Post("/workers", JSON{"name": name}).Expect(http.StatusCreated).Field("join").String()
	s.t.Cleanup(w.finish)
	return w
}

// StartScriptedWorker starts a worker whose claude is the scripted CLI.
func (s *Server) StartScriptedWorker(name string, args ...string) *Worker {
	s.t.Helper()
	w := s.NewWorker(name, args...)
	w.UseScripted(s.t)
	w.Start()
	return w
}

// Start launches the worker, and waits until the server lists it as online.
func (w *Worker) Start() {
	w.t.Helper()
	w.Launch()
	w.WaitOnline(true)
}

// Launch starts the worker's process.
func (w *Worker) Launch() {
	w.t.Helper()
	log, err := os.OpenFile(filepath.Join(w.Dir, "worker.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(w.t, err)
	defer log.Close()
	argv := slices.Concat(w.Prefix, []string{cmp.Or(w.Program, Binary(w.t)), "worker", "--join", w.Join, "--data-dir", w.DataDir}, w.Args)
	w.cmd = exec.CommandContext(context.Background(), argv[0], argv[1:]...)
	w.cmd.Dir, w.cmd.Env, w.cmd.Stdout, w.cmd.Stderr = w.Work, w.Environ(), log, log
	require.NoError(w.t, w.cmd.Start())
	w.process = FindProcess(w.t, w.cmd.Process.Pid)
}

// Listed returns the worker's entry in the server's list.
func (w *Worker) Listed() gjson.Result {
	w.t.Helper()
	return w.server.Get("/workers").Expect(http.StatusOK).Field(`workers.#(name=="` + w.Name + `")`)
}

// WaitOnline waits until the server lists the worker as online, or as not.
func (w *Worker) WaitOnline(online bool) {
	w.t.Helper()
	WaitFor(w.t, "the worker to come or go", func() bool { return w.Listed().Get("online").Bool() == online })
}

// PID returns the worker's pid.
func (w *Worker) PID() int { return w.process.PID }

// Signal signals the worker, and nothing else.
func (w *Worker) Signal(signal syscall.Signal) {
	w.t.Helper()
	require.NoError(w.t, w.process.Signal(signal))
}

// Wait waits for the worker to exit, and returns its exit status.
func (w *Worker) Wait() int {
	w.t.Helper()
	WaitGone(w.t, w.process)
	_ = w.cmd.Wait() // the status says how it went
	return w.cmd.ProcessState.ExitCode()
}

// Log returns all that the worker has printed, over all its starts.
func (w *Worker) Log() string {
	log, _ := os.ReadFile(filepath.Join(w.Dir, "worker.log")) // there is none before the first
	return string(log)
}

func (w *Worker) finish() {
	if w.process.Alive() {
		w.Signal(syscall.SIGTERM)
		w.Signal(syscall.SIGCONT)
		if eventually(Patience, func() bool { return !w.process.Alive() }) {
			assert.Zero(w.t, w.Wait(), "the worker's exit status")
		} else {
			w.t.Error("the worker outlasted SIGTERM")
			w.Signal(syscall.SIGQUIT) // for its stacks, in the log
			w.Wait()
		}
	}
	if w.t.Failed() {
		log := w.Log()
		w.t.Logf("the end of the log of worker %s:\n%s", w.Name, log[max(0, len(log)-32<<10):])
	}
}

// KeepAgents has the server run with --keep-agents. Its worker is stopped when the test ends.
func (s *Server) KeepAgents() {
	s.Args = append(s.Args, "--keep-agents")
	s.t.Cleanup(func() {
		if s.Running() {
			s.Stop()
		}
		output, status := s.Run("worker", "stop")
		assert.Zero(s.t, status, output)
		log, _ := os.ReadFile(filepath.Join(s.DataDir, "worker", "log"))
		assert.NotContains(s.t, string(log), "goroutine ", "the worker panicked or raced")
		if s.t.Failed() {
			s.t.Logf("the log of the server's own worker:\n%s", log)
		}
	})
}

// ClusterAddress returns where the server last said that it accepts workers.
func (s *Server) ClusterAddress() (address string) {
	for line := range strings.Lines(s.Log()) {
		if gjson.Get(line, "message").String() == "accepting workers" {
			address = gjson.Get(line, "address").String()
		}
	}
	return address
}
