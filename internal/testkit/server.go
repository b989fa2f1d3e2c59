package testkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	_ "github.com/mattn/go-sqlite3" // for OpenDatabase
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit/mockmodel"
)

// Server is the real binary in a sandbox of its own, and a client of it. When
// the test ends it is stopped, and the test fails if it raced, panicked or left
// a process behind.
type Server struct {
	*Sandbox
	*Client
	DataDir string
	// Args follow --listen and --data-dir at each start.
	Args []string
	// Program, if set, is the binary to run in place of Binary's.
	Program string

	t       testing.TB
	listen  string
	process Process
	exited  chan struct{} // nil before the first start
	state   *os.ProcessState
	orphans []Process // its descendants, as they were when it was signalled
}

// NewServer returns a server to set up, and then Start. Its only agent is the demo.
func NewServer(t testing.TB, args ...string) *Server {
	t.Helper()
	return newServer(t, NewSandbox(t), args)
}

// NewServerIn is NewServer in a given directory, which is removed when the test ends.
func NewServerIn(t testing.TB, dir string, args ...string) *Server {
	t.Helper()
	return newServer(t, sandboxIn(t, dir), args)
}

func newServer(t testing.TB, sandbox *Sandbox, args []string) *Server {
	s := &Server{Sandbox: sandbox, Client: &Client{t: t}, Args: args, t: t, listen: "127.0.0.1:0"}
	s.DataDir = filepath.Join(s.Dir, "data")
	s.Env["GORACE"] = "atexit_sleep_ms=0 log_path=" + filepath.Join(s.Dir, "race")
	s.Env["BELAY_SNAPSHOT_WAIT"] = Patience.String() // or a busy machine would leave turns without snapshots
	t.Cleanup(s.finish)
	return s
}

// StartServer starts a server whose only agent is the demo.
func StartServer(t testing.TB, args ...string) *Server {
	t.Helper()
	s := NewServer(t, args...)
	s.Start()
	return s
}

// StartWithClaude starts a server whose default agent is the real Claude Code, and its mock model.
func StartWithClaude(t testing.TB, args ...string) (*Server, *mockmodel.Server) {
	t.Helper()
	model := mockmodel.Start(t)
	s := NewServer(t, args...)
	s.UseClaude(t, model.URL)
	s.Start()
	return s, model
}

// StartWithScripted starts a server whose default agent, claude, is the scripted CLI.
func StartWithScripted(t testing.TB, args ...string) *Server {
	t.Helper()
	s := NewServer(t, args...)
	s.UseScripted(t)
	s.Start()
	return s
}

// Configure gives the server a config file, from its next start.
func (s *Server) Configure(toml string) {
	s.t.Helper()
	s.Env["BELAY_CONFIG"] = filepath.Join(s.Dir, "belay.toml")
	WriteFile(s.t, s.Env["BELAY_CONFIG"], toml)
}

// UseEveryCLI installs the four real CLIs, on the mock model at url, and returns their profiles, for Configure.
// Each has its variables there, since one CLI's key can switch on a real provider in another.
func (s *Server) UseEveryCLI(url string) (profiles string) {
	s.t.Helper()
	var config strings.Builder
	for _, cli := range []struct {
		name string
		use  func(*Sandbox, testing.TB, string) string
	}{{"claude", (*Sandbox).UseClaude}, {"codex", (*Sandbox).UseCodex}, {"pi", (*Sandbox).UsePi}, {"gemini", (*Sandbox).UseGemini}} {
		own := *s.Sandbox
		own.Env = map[string]string{}
		cli.use(&own, s.t, url)
		fmt.Fprintf(&config, "[agents.%s.env]\n", cli.name)
		for name, value := range own.Env {
			fmt.Fprintf(&config, "%s = %q\n", name, value)
		}
	}
	return config.String()
}

// OpenDatabase opens the server's database as it is, without migrating it, until the test ends.
func (s *Server) OpenDatabase() *sqlx.DB {
	s.t.Helper()
	database, err := sqlx.Open("sqlite3", filepath.Join(s.DataDir, "belay.db")+"?_busy_timeout=60000")
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = database.Close() })
	return database
}

// Command returns Belay with arguments, to run in the sandbox. It finds this server.
func (s *Server) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	program := s.Program
	if program == "" {
		program = Binary(s.t)
	}
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.Env = s.Work, append(s.Environ(), "BELAY_DATA_DIR="+s.DataDir)
	return cmd
}

// Run runs Belay with arguments to its end, and returns all that it printed and its exit status.
func (s *Server) Run(args ...string) (output string, status int) {
	s.t.Helper()
	var printed bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdout, cmd.Stderr = &printed, &printed
	require.NoError(s.t, cmd.Start())
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the status says how it went
	return printed.String(), cmd.ProcessState.ExitCode()
}

// Start starts the server and waits until it serves. It keeps its port and its data from one start to the next.
func (s *Server) Start() {
	s.t.Helper()
	require.False(s.t, s.Running(), "the server is already running")
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(s.t, err)
	defer log.Close()

	cmd := s.Command(slices.Concat([]string{"--listen", s.listen, "--data-dir", s.DataDir}, s.Args)...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(s.t, cmd.Start())
	s.process, s.exited = FindProcess(s.t, cmd.Process.Pid), make(chan struct{})
	go func(exited chan struct{}) {
		_ = cmd.Wait()
		s.state = cmd.ProcessState
		close(exited)
	}(s.exited)

	var advertised struct {
		URL string
		PID int
	}
	WaitFor(s.t, "the server to start", func() bool {
		require.True(s.t, s.Running(), "the server exited at its start")
		data, _ := os.ReadFile(filepath.Join(s.DataDir, "server.json"))
		return json.Unmarshal(data, &advertised) == nil && advertised.PID == s.PID()
	})
	address, err := url.Parse(advertised.URL)
	require.NoError(s.t, err)
	token := s.Env["BELAY_TOKEN"]
	if token == "" {
		token = strings.TrimSpace(ReadFile(s.t, s.DataDir, "token"))
	}
	s.listen = address.Host
	s.connect(advertised.URL, token)
}

// PID returns the server's pid.
func (s *Server) PID() int { return s.process.PID }

// Running reports whether the server has been started, and has not exited.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.exited != nil
	}
}

// Kill9 kills the server, and nothing else.
func (s *Server) Kill9() {
	s.t.Helper()
	s.end(syscall.SIGKILL)
}

// Stop shuts the server down in good order.
func (s *Server) Stop() {
	s.t.Helper()
	s.end(syscall.SIGTERM)
	assert.Zero(s.t, s.state.ExitCode(), "the server's exit status")
}

// Restart stops the server if it runs, and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Running() {
		s.Stop()
	}
	s.Start()
}

func (s *Server) end(signal syscall.Signal) {
	s.t.Helper()
	require.True(s.t, s.Running(), "the server is not running")
	s.orphans = s.Processes()
	s.HTTP.CloseIdleConnections()
	require.NoError(s.t, syscall.Kill(s.PID(), signal))
	select {
	case <-s.exited:
	case <-time.After(Patience):
		s.t.Errorf("the server outlasted %s", signal)
		_ = syscall.Kill(s.PID(), syscall.SIGQUIT) // for its stacks, in the log
		<-s.exited
	}
}

func (s *Server) logPath() string { return filepath.Join(s.Dir, "server.log") }

// Log returns all that the server has printed, over all its starts.
func (s *Server) Log() string {
	log, err := os.ReadFile(s.logPath())
	if !errors.Is(err, os.ErrNotExist) {
		require.NoError(s.t, err)
	}
	return string(log)
}

func (s *Server) finish() {
	if s.Running() {
		s.Stop()
	}
	if !eventually(Patience/3, func() bool { return len(s.Processes()) == 0 }) {
		left := s.Processes()
		s.t.Errorf("processes were left behind: %v", left)
		for _, process := range left {
			_ = process.Kill()
		}
	}
	races, _ := filepath.Glob(filepath.Join(s.Dir, "race.*"))
	for _, path := range races {
		report, _ := os.ReadFile(path)
		s.t.Errorf("a data race:\n%s", report)
	}
	log := s.Log()
	if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, `\ngoroutine `) {
		s.t.Error("the server panicked")
	}
	if s.t.Failed() {
		s.t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-16<<10):])
	}
}
