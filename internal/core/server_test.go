package core_test

import (
	"bytes"
	"context"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/turn"
)

const (
	idleAfter  = 15 * time.Minute
	stallAfter = 10 * time.Minute
)

// server is the whole core in a bubble with no real time. Each of its methods returns once nothing more can happen.
type server struct {
	*core.Core
	t      *testing.T
	host   *fakeHost
	config core.Config
	log    *logBuffer
	asked  sync.WaitGroup
}

type logBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.String()
}

// inBubble runs a test on a server with one slot, on whose agent a turn costs $0.12.
func inBubble(t *testing.T, test func(t *testing.T, s *server)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		agents, err := catalog.New([]config.Profile{{Name: "demo", Prices: &config.Prices{Input: 1000, Output: 1000}}})
		require.NoError(t, err)
		s := &server{t: t, host: &fakeHost{}, log: &logBuffer{}}
		s.config = core.Config{
			DataDir: t.TempDir(), Local: s.host, Agents: agents, MaxAgents: 1, Log: zerolog.New(s.log),
			IdleAfter: idleAfter, StallAfter: stallAfter, SnapshotWait: time.Minute,
		}
		s.start()
		defer func() {
			s.host.set(func() { s.host.stubborn = false })
			assert.NoError(t, s.Close())
			s.asked.Wait()
			assert.NotContains(t, s.log.String(), `"unexpected"`, "a move that is not in the table")
			if t.Failed() {
				t.Log(s.log.String())
			}
		}()
		test(t, s)
	})
}

func (s *server) start() {
	var err error
	s.Core, err = core.Open(s.t.Context(), s.config)
	require.NoError(s.t, err)
	synctest.Wait()
}

func (s *server) restart() {
	require.NoError(s.t, s.Close())
	s.start()
}

// crash restarts with nothing more stored. Agents that are not durable die with the server.
func (s *server) crash() {
	s.host.set(func() {
		s.host.serverIsDead = true
		for _, a := range s.host.agents {
			a.orphaned = true
		}
	})
	require.NoError(s.t, s.Env.DB.Close())
	_ = s.Close() // it can store nothing
	s.host.set(func() { s.host.serverIsDead = false })
	s.start()
	for _, a := range s.host.live() {
		if a.orphaned { // as a worker ends those that no block names
			a.exit(proc.Exit{Code: -1})
		}
	}
}

func (s *server) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *server) do(action func()) {
	action()
	synctest.Wait()
}

func (s *server) session(request engine.NewSession) string {
	request.Agent = "demo"
	b, err := s.Engine.CreateSession(s.t.Context(), request)
	require.NoError(s.t, err)
	return b.ID
}

func (s *server) newSession() string { return s.session(engine.NewSession{}) }

// post sends a message whose id is its text.
func (s *server) post(id string, m engine.NewMessage) {
	m.ID = m.Text
	_, err := s.Engine.Send(id, m)
	require.NoError(s.t, err)
	synctest.Wait()
}

func (s *server) send(id string, texts ...string) {
	for _, text := range texts {
		s.post(id, engine.NewMessage{Text: text})
	}
}

func (s *server) steer(id, text string) {
	s.post(id, engine.NewMessage{Text: text, Mode: blocks.ModeSteer})
}

// cancel and stop do not wait for their effect, which may take time to pass.
func (s *server) cancel(id string) { s.ask(s.Engine.Cancel, id) }
func (s *server) stop(id string)   { s.ask(s.Engine.Stop, id) }

func (s *server) ask(order func(context.Context, string) (*blocks.Block, error), id string) {
	s.asked.Go(func() {
		if _, err := order(s.t.Context(), id); !fault.Is(err, fault.Unavailable) {
			assert.NoError(s.t, err)
		}
	})
	synctest.Wait()
}

// agent returns the one that is alive.
func (s *server) agent() *fakeAgent {
	s.t.Helper()
	live := s.host.live()
	require.Len(s.t, live, 1)
	return live[0]
}

func (s *server) succeed() { s.t.Helper(); s.do(s.agent().succeed) }

func (s *server) block(id string) *blocks.Block {
	b, err := s.Engine.Block(id)
	require.NoError(s.t, err)
	return b
}

func (s *server) message(id, messageID string) *blocks.Message {
	m, err := blocks.GetMessage(s.Env.DB.Read, id, messageID)
	require.NoError(s.t, err)
	return m
}

func (s *server) events(id string) (events []event.Event) {
	for ev, err := range filestore.Events(s.Env.DB.Read, id, 0, math.MaxInt64) {
		require.NoError(s.t, err)
		events = append(events, ev)
	}
	return events
}

// notices returns the messages that notices with an outcome have named.
func (s *server) notices(id string, outcome event.Outcome) (messageIDs []string) {
	for _, ev := range s.events(id) {
		if ev.Type == event.TypeNotice && ev.Outcome == outcome {
			messageIDs = append(messageIDs, ev.MessageIDs...)
		}
	}
	return messageIDs
}

func (s *server) turns(id string) []turn.Turn {
	turns, _, err := s.Engine.Turns(s.t.Context(), id, turn.Query{Page: blocks.Page{Limit: 1000}})
	require.NoError(s.t, err)
	return turns
}

// path returns the states that a session has moved to, by the log.
func (s *server) path(id string) string {
	var states []string
	for line := range strings.Lines(s.log.String()) {
		if entry := gjson.Parse(line); entry.Get("block").Str == id && entry.Get("to").Exists() {
			states = append(states, entry.Get("to").Str)
		}
	}
	return strings.Join(states, " ")
}

func (s *server) exec(statement string, args ...any) {
	require.NoError(s.t, s.Env.DB.Write(func(tx *db.Tx) error { return tx.Do(statement, args...) }))
}

// pause makes one of the host's calls wait, and returns what lets it go on.
func (s *server) pause(call *chan struct{}) (resume func()) {
	release := s.pauseQuietly(call)
	return func() { s.do(release) }
}

// pauseQuietly is pause for a resume that does not wait for what follows.
func (s *server) pauseQuietly(call *chan struct{}) (resume func()) {
	slow := make(chan struct{})
	s.host.set(func() { *call = slow })
	return func() {
		s.host.set(func() { *call = nil })
		close(slow)
	}
}

func (s *server) newLead() string {
	setting := new(delegate.Setting)
	require.NoError(s.t, setting.UnmarshalJSON([]byte("true")))
	return s.session(engine.NewSession{Bounds: engine.Bounds{Subagents: setting}})
}

func (s *server) spawn(lead string, prompts ...string) (ids []string) {
	var request delegate.Tasks
	for _, prompt := range prompts {
		request.Tasks = append(request.Tasks, delegate.Task{Prompt: prompt})
	}
	children, err := s.Trees.Spawn(s.t.Context(), lead, delegate.Person, request)
	require.NoError(s.t, err)
	for _, child := range children {
		ids = append(ids, child.ID)
	}
	synctest.Wait()
	return ids
}

func (s *server) run(spec runspec.Spec) string {
	spec.Agent = "demo"
	id, err := s.Runs.CreateRun(s.t.Context(), oneshot.NewRun{Spec: spec})
	require.NoError(s.t, err)
	synctest.Wait()
	return id
}

func limited(until *time.Time) event.Result {
	result := event.Failed(event.CodeRateLimited, "The limit has been reached.")
	result.Error.Until = until
	return result
}
