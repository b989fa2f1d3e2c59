package rewind_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/rewind"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/turn"
)

// TestMain makes this binary the demo agent too.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == demo.Subcommand {
		syscall.Exit(demo.Main(os.Args[2:]))
	}
	testkit.RunIsolated(m)
}

// host is this machine, on which a test can step in around what a server asks of a store or of a CLI's files.
type host struct {
	*proc.Local
	// around, unless nil, is called before and after each such step, with its name. Its error takes the place of the outcome.
	around atomic.Pointer[func(ctx context.Context, step string) error]
}

func (h *host) stepIn(ctx context.Context, step string) error {
	if around := h.around.Load(); around != nil {
		return (*around)(ctx, step)
	}
	return nil
}

func (h *host) Run(ctx context.Context, command proc.Command) (proc.Captured, error) {
	if command.Path != proc.Self {
		return h.Local.Run(ctx, command)
	}
	op := gjson.Get(command.Args[1], "Op").Str
	var out bytes.Buffer
	if err := h.stepIn(ctx, "before "+op); err != nil {
		return proc.Captured{}, err
	}
	err := snapshot.Main(command.Args[1:], &out)
	return proc.Captured{Stdout: out.Bytes()}, errors.Join(err, h.stepIn(ctx, "after "+op))
}

func (h *host) Glob(ctx context.Context, dir, pattern string) ([]proc.FileInfo, error) {
	if err := h.stepIn(ctx, "before mirror"); err != nil {
		return nil, err
	}
	return h.Local.Glob(ctx, dir, pattern)
}

// server is the whole core in this process, with the demo agent and a repository that has a.txt, of nine lines.
type server struct {
	*core.Core
	t      *testing.T
	host   *host
	config core.Config
	repo   string
}

func newServer(t *testing.T, configure ...func(*core.Config)) *server {
	t.Parallel()
	testkit.NeedGit(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	local, err := proc.NewLocal(proc.LocalConfig{DataDir: dir + "/data"})
	require.NoError(t, err)
	agents, err := catalog.New(nil)
	require.NoError(t, err)
	s := &server{t: t, host: &host{Local: local}, repo: dir + "/repo"}
	s.config = core.Config{
		DataDir: dir + "/data", Local: s.host, Agents: agents, MaxAgents: 8, Log: zerolog.Nop(), SnapshotWait: testkit.Patience, SnapshotLimit: 1 << 30,
	}
	for _, change := range configure {
		change(&s.config)
	}
	require.NoError(t, os.Mkdir(s.repo, 0o755))
	s.sh(`git init -q --template= -b main; seq 9 > a.txt; git add .; git commit -qm first`)
	s.start()
	t.Cleanup(func() { assert.NoError(t, errors.Join(s.Close(), local.Close())) })
	return s
}

func (s *server) start() {
	var err error
	s.Core, err = core.Open(s.t.Context(), s.config)
	require.NoError(s.t, err)
}

// crash restarts with nothing more stored.
func (s *server) crash() {
	_ = s.Env.DB.Close()
	_ = s.Close() // it can store nothing
	s.host.around.Store(nil)
	s.start()
}

func (s *server) onStep(around func(ctx context.Context, step string) error) {
	s.host.around.Store(&around)
}

// sh runs a script in the repository, as a person.
func (s *server) sh(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir = s.repo
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", out)
	return string(out)
}

func (s *server) files() map[string]string { return testkit.Files(s.t, s.repo) }

func (s *server) choice(cwd string) placement.Choice {
	return placement.Choice{Agent: "demo", Cwd: cwd, PermissionMode: agent.ModeBypass}
}

func (s *server) newSession() string { return s.sessionIn(s.repo) }

func (s *server) sessionIn(cwd string) string {
	var request engine.NewSession
	request.Choice = s.choice(cwd)
	b, err := s.Engine.CreateSession(s.t.Context(), request)
	require.NoError(s.t, err)
	return b.ID
}

func (s *server) block(id string) *blocks.Block {
	b, err := s.Engine.Block(id)
	require.NoError(s.t, err)
	return b
}

func (s *server) send(id string, lines ...string) (messageID string) {
	m, err := s.Engine.Send(id, engine.NewMessage{Text: strings.Join(lines, "\n")})
	require.NoError(s.t, err)
	return m.ID
}

func (s *server) patiently() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), testkit.Patience)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *server) settle(id string) {
	_, _, err := s.Engine.AwaitBlock(s.patiently(), id, engine.UntilDone)
	require.NoError(s.t, err)
}

// ask runs a turn of the demo's commands, and returns its answer.
func (s *server) ask(id string, lines ...string) string {
	s.t.Helper()
	m, _, err := s.Engine.AwaitMessage(s.patiently(), id, s.send(id, lines...), engine.UntilDone)
	require.NoError(s.t, err)
	require.Equal(s.t, event.StatusOK, m.Result.Status, "%s", event.JSON(m.Result))
	return m.Result.Text
}

// hold begins a turn that runs a command and then waits, and returns what ends it.
func (s *server) hold(id, command string) (finish func()) {
	gate := filepath.Join(s.t.TempDir(), "gate")
	s.send(id, "run "+command+"; touch "+gate+".reached", "wait "+gate)
	testkit.WaitForFile(s.t, gate+".reached")
	return func() {
		testkit.WriteFile(s.t, gate, "")
		s.settle(id)
	}
}

func (s *server) turns(id string) []turn.Turn {
	turns, _, err := s.Engine.Turns(s.t.Context(), id, turn.Query{Page: blocks.Page{Limit: 1000}})
	require.NoError(s.t, err)
	return turns
}

// What a rewind is asked to leave alone.
const (
	everything = iota
	onlyFiles
	onlyConversation
)

func (s *server) tryRewind(id string, before int64, scope int) (rewind.Rewound, error) {
	return s.Rewinder.Rewind(s.t.Context(), id, rewind.RewindRequest{
		BeforeTurn: before, Conversation: new(scope != onlyFiles), Files: new(scope != onlyConversation),
	})
}

func (s *server) rewind(id string, before int64, scope int) rewind.Rewound {
	s.t.Helper()
	done, err := s.tryRewind(id, before, scope)
	require.NoError(s.t, err)
	return done
}

// refusal is what a client is told.
type refusal struct {
	Detail string
	Files  []string
}

// refused checks that a rewind of everything fails with a code, and changes nothing.
func (s *server) refused(id string, before int64, code string) refusal {
	s.t.Helper()
	files, was := s.files(), s.block(id)
	_, err := s.tryRewind(id, before, everything)
	known, ok := errors.AsType[*fault.Error](err)
	require.True(s.t, ok, "%v", err)
	assert.Equal(s.t, code, known.Code, known.Detail)
	assert.Equal(s.t, files, s.files())
	assert.Equal(s.t, was.SessionID(), s.block(id).SessionID())
	return refusal{known.Detail, known.Files}
}

func (s *server) undo(id string) {
	s.t.Helper()
	_, err := s.Rewinder.Undo(s.t.Context(), id)
	require.NoError(s.t, err)
}

func (s *server) fork(id string, request engine.NewFork) *blocks.Block {
	s.t.Helper()
	fork, err := s.Engine.Fork(s.t.Context(), id, request)
	require.NoError(s.t, err)
	return fork
}

// remembers returns which of some words the agent's own conversation has, without a turn to ask it.
func (s *server) remembers(id string, words ...string) (found []string) {
	s.t.Helper()
	_, err := s.Engine.TerminalCommand(s.t.Context(), id) // which puts its file in place
	require.NoError(s.t, err)
	saved, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".local/state/belay-demo", s.block(id).SessionID()+".jsonl"))
	require.NoError(s.t, err)
	return among(string(saved), words...)
}

func among(text string, words ...string) (found []string) {
	for _, word := range words {
		if strings.Contains(text, word) {
			found = append(found, word)
		}
	}
	return found
}

func (s *server) waitFor(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, testkit.Patience, 5*time.Millisecond, what)
}
