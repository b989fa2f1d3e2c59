package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// Two sessions share one slot, and get commands in any order without waiting
// for their effects. No state that they show may contradict itself, and at the
// end every message has exactly one fate.
func TestAnySequenceOfCommandsLeavesBlocksConsistent(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": "25", "rapid.seed": "1", "rapid.shrinktime": "0s", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	t.Parallel()
	s := testkit.StartServer(t, "--max-agents", "1")

	test := t
	rapid.Check(t, func(t *rapid.T) {
		ids, versions, sent := []string{s.NewBlock(nil), s.NewBlock(nil)}, map[string]int64{}, map[string]int{}
		pick := func(t *rapid.T) string { return ids[rapid.IntRange(0, 1).Draw(t, "block")] }
		accept := func(t *rapid.T, reply testkit.Response, statuses ...int) {
			require.Contains(t, statuses, reply.Status, "%s", reply.Body)
		}
		send := func(t *rapid.T) {
			id := pick(t)
			sent[id]++
			accept(t, s.Post("/blocks/"+id+"/messages", testkit.JSON{
				"id":   fmt.Sprint(sent[id]),
				"text": rapid.SampledFrom([]string{"say hi", "hang", "run true", "fail", "crash", "wait 20ms"}).Draw(t, "text"),
				"mode": rapid.SampledFrom([]string{"queue", "steer", "now"}).Draw(t, "mode"),
			}), http.StatusAccepted)
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": send, "send another": send, "send one more": send,
			"cancel": func(t *rapid.T) { s.Control(pick(t), "cancel") },
			"stop": func(t *rapid.T) {
				b := s.Control(pick(t), "stop")
				require.Equal(t, "idle", b.State)
				require.Zero(t, b.PID())
			},
			"answer": func(t *rapid.T) {
				if b := s.Block(pick(t)); len(b.Requests) > 0 {
					path := "/blocks/" + b.ID + "/requests/" + b.Requests[0].RequestID
					accept(t, s.Post(path, testkit.JSON{"decision": "allow"}), http.StatusOK, http.StatusConflict)
				}
			},
			"withdraw": func(t *rapid.T) {
				if id := pick(t); sent[id] > 0 {
					accept(t, s.Delete(fmt.Sprint("/blocks/", id, "/messages/", sent[id])), http.StatusNoContent, http.StatusConflict)
				}
			},
			"change settings": func(t *rapid.T) {
				accept(t, s.Patch("/blocks/"+pick(t), testkit.JSON{"system_prompt": rapid.SampledFrom([]string{"a", "b"}).Draw(t, "prompt")}), http.StatusOK)
			},
			"let it start": func(*rapid.T) {
				testkit.WaitFor(test, "a block to have the slot, or none to want it", func() bool {
					states := []string{s.Block(ids[0]).State, s.Block(ids[1]).State}
					return !slices.Contains(states, "queued") || slices.Contains(states, "running") || slices.Contains(states, "needs_input")
				})
			},
			"": func(t *rapid.T) {
				var both struct{ Blocks []testkit.Block }
				s.Get("/blocks?limit=2").Into(&both)
				require.False(t, both.Blocks[0].PID() != 0 && both.Blocks[1].PID() != 0, "two processes in one slot")
				for _, b := range both.Blocks {
					require.GreaterOrEqual(t, b.Version, versions[b.ID])
					versions[b.ID] = b.Version
					require.Equal(t, b.State == "needs_input", len(b.Requests) > 0)
					require.False(t, b.State == "idle" && (b.Pending > 0 || b.Reason != nil), "idle with work: %+v", b)
					require.False(t, b.State == "queued" && b.Pending == 0, "queued without a message")
					require.False(t, b.State == "needs_input" && b.PID() == 0, "a request without a process")
				}
			},
		})

		for _, id := range ids {
			s.Control(id, "stop")
		}
		for _, id := range ids {
			require.Equal(t, "still here", s.Ask(id, "say still here").Text)
			s.Control(id, "stop")
			messages := s.Messages(id)
			require.Len(t, messages, sent[id]+1)
			requireOneFateEach(t, messages, s.Events(id))
		}
		require.Empty(t, s.Processes())
	})
}

// requireOneFateEach checks a settled block: a message that was given to the
// agent has one user event and then one result, unless a notice takes it back, and every request is resolved once.
func requireOneFateEach(t require.TestingT, messages []testkit.Message, log testkit.Events) {
	given, answered, open := map[string]bool{}, map[string]event.Status{}, map[string]bool{}
	for _, ev := range log {
		switch ev.Type {
		case event.TypeUser:
			require.False(t, given[ev.MessageID], "message %s was given twice", ev.MessageID)
			given[ev.MessageID] = true
		case event.TypeNotice:
			for _, id := range ev.MessageIDs {
				delete(given, id)
			}
		case event.TypeResult:
			for _, id := range ev.MessageIDs {
				require.True(t, given[id] && answered[id] == "", "event %d answers message %s", ev.Seq, id)
				answered[id] = ev.Status
			}
		case event.TypeRequest, event.TypeRequestResolved:
			require.Equal(t, ev.Type == event.TypeRequestResolved, open[ev.RequestID], "event %d", ev.Seq)
			open[ev.RequestID] = ev.Type == event.TypeRequest
		}
	}
	for id, isOpen := range open {
		require.False(t, isOpen, "request %s is still open", id)
	}
	for id := range given {
		require.True(t, slices.ContainsFunc(messages, func(m testkit.Message) bool { return m.ID == id }), "message %s is gone", id)
	}
	for _, m := range messages {
		switch {
		case given[m.ID]:
			require.Equal(t, "done", m.State)
			require.Equal(t, answered[m.ID], m.Result.Status, "message %s", m.ID)
		case m.State != "held":
			require.Equal(t, "done", m.State)
			require.NotEqual(t, event.StatusOK, m.Result.Status, "message %s was never given", m.ID)
		}
	}
}
