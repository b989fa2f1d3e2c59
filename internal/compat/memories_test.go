package compat

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// memories is what a release said of its own data.
type memories struct {
	// IDs are those of blocks and batches, by name.
	IDs map[string]string
	// Replies are to GET requests, by path.
	Replies map[string]any
	// Logs are the events so far of the blocks that were at work, by id.
	Logs map[string]any
	// Endings are how the release finished the turns that its worker held, by id.
	Endings  map[string]ending
	Accepted []accepted
	Blob     event.Blob
}

// ending is what a block's turns came to.
type ending struct {
	Texts  []string
	Status event.Status
	Tokens [2]int64 // input and output, unless a turn was cut
}

func endingOf(s *testkit.Server, id string) ending {
	b := s.WaitSettled(id)
	end := ending{Texts: s.Events(id).Texts(event.TypeText), Status: b.Result.Status}
	if end.Status == event.StatusOK {
		end.Tokens = [2]int64{b.Usage.Own.InputTokens, b.Usage.Own.OutputTokens}
	}
	return end
}

func newMemories() *memories {
	return &memories{IDs: map[string]string{}, Replies: map[string]any{}, Logs: map[string]any{}, Endings: map[string]ending{}}
}

// newBlock makes a session, on the demo unless settings say otherwise, and remembers it by its name.
func (m *memories) newBlock(s *testkit.Server, name string, settings testkit.JSON) string {
	all := testkit.JSON{"name": name, "agent": "demo"}
	maps.Copy(all, settings)
	m.IDs[name] = s.NewBlock(all)
	return m.IDs[name]
}

// create posts a fork, a run or a batch, and remembers it by its name.
func (m *memories) create(s *testkit.Server, name, path string, request testkit.JSON) string {
	request["name"] = name
	m.IDs[name] = s.Post(path, request).Block().ID
	return m.IDs[name]
}

func (m *memories) noteReply(s *testkit.Server, path string) {
	var reply any
	s.Get(path).Expect(http.StatusOK).Into(&reply)
	m.Replies[path] = reply
}

// noteEverything remembers all that a server with no work says of its blocks and batches.
func (m *memories) noteEverything(s *testkit.Server) {
	ids := s.Get("/blocks?archived=any").Field("blocks.#.id").Array()
	for _, batch := range s.Get("/batches").Field("batches.#.id").Array() {
		for _, part := range []string{"", "/items"} {
			m.noteReply(s, "/batches/"+batch.Str+part)
		}
		ids = append(ids, s.Get("/blocks?batch_id="+batch.Str).Field("blocks.#.id").Array()...)
	}
	for _, id := range ids {
		for _, part := range []string{"", "/events", "/messages", "/tree"} {
			m.noteReply(s, "/blocks/"+id.Str+part)
		}
	}
	m.noteReply(s, "/usage?group_by=block&to="+time.Now().UTC().Format(time.RFC3339Nano))
}

func (m *memories) noteLog(s *testkit.Server, id string) {
	m.Logs[id] = s.Get("/blocks/" + id + "/events").Field("events").Value()
}

// check asserts that a server says all that the release did.
func (m *memories) check(t *testing.T, s *testkit.Server) {
	t.Helper()
	assert.NotZero(t, len(m.Replies)+len(m.Logs))
	for path, want := range m.Replies {
		var got any
		s.Get(path).Expect(http.StatusOK).Into(&got)
		assertHolds(t, want, got, path)
	}
	for id, want := range m.Logs {
		path := fmt.Sprintf("/blocks/%s/events?after=0&limit=%d", id, len(want.([]any)))
		assertHolds(t, want, s.Get(path).Field("events").Value(), path)
	}
}

// assertHolds checks that got has everything in want. It may have more fields.
func assertHolds(t *testing.T, want, got any, where string) {
	switch want := want.(type) {
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, value := range want {
			assertHolds(t, value, members[name], where+"."+name)
		}
	case []any:
		if elements, _ := got.([]any); assert.Len(t, elements, len(want), where) {
			for i := range want {
				assertHolds(t, want[i], elements[i], fmt.Sprint(where, "[", i, "]"))
			}
		}
	default:
		assert.Equal(t, want, got, where)
	}
}
