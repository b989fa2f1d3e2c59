package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// churner is a client that does random things to a few blocks, and remembers which messages were acknowledged.
type churner struct {
	t      *testing.T
	s      *testkit.Server
	blocks []string
	sent   map[string][]string // by block
}

func (c *churner) act(name string) {
	id := c.blocks[rand.N(len(c.blocks))]
	method, path, body := http.MethodPost, "/blocks/"+id, any(nil)
	switch roll := rand.N(20); {
	case roll < 11:
		scripts := []string{"say hi", "say hi", "wait 20ms", "count 2", "run true", "fail", "crash"}
		path, body = path+"/messages", testkit.JSON{
			"id": name, "text": scripts[rand.N(len(scripts))], "mode": []string{"queue", "queue", "steer", "now"}[rand.N(4)],
		}
	case roll < 14:
		path += "/cancel"
	case roll < 16:
		path += "/stop"
	case roll < 17:
		path += "/resume"
	case roll < 18 && len(c.sent[id]) > 0:
		method, path = http.MethodDelete, path+"/messages/"+c.sent[id][len(c.sent[id])-1]
	default:
		method, body = http.MethodPatch, testkit.JSON{"model": name}
	}
	response, err := c.s.Try(c.s.NewRequest(method, path, body))
	if !assert.NoError(c.t, err) {
		return
	}
	assert.True(c.t, response.Status < 300 || response.Status == http.StatusConflict, "%s %s: %s", method, path, response.Body)
	if strings.HasSuffix(path, "/messages") {
		c.sent[id] = append(c.sent[id], name)
	}
}

func TestWhateverClientsDoAtOnceEveryMessageEndsExactlyOnce(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--max-agents", "2", "--idle-after", "10ms")
	var ids []string
	for range 3 {
		ids = append(ids, s.NewBlock(testkit.JSON{"permission_mode": "bypass"}))
	}
	clients := make([]*churner, 4)
	for i := range clients {
		clients[i] = &churner{t: t, s: s, blocks: ids, sent: map[string][]string{}}
	}
	for round, between := range []func(){s.Kill9, s.Stop, nil} {
		var group sync.WaitGroup
		for i, client := range clients {
			group.Go(func() {
				for step := range 25 {
					client.act(fmt.Sprintf("m%d-%d-%d", round, i, step))
				}
			})
		}
		if group.Wait(); between != nil {
			between()
			s.Start()
		}
	}

	for _, id := range ids {
		require.Equal(t, "last", s.Ask(id, "say last").Text)
		b, events := s.WaitSettled(id), s.Events(id)
		states := map[string]string{}
		for _, m := range s.Messages(id) {
			states[m.ID] = m.State
		}
		for _, client := range clients {
			for _, name := range client.sent[id] {
				assert.Equal(t, "done", states[name], name)
			}
		}

		var given, answered []string
		var spent event.Usage
		for _, ev := range events.OfType(event.TypeUser) {
			given = append(given, ev.MessageID)
		}
		for _, ev := range events.OfType(event.TypeResult) {
			answered, spent = append(answered, ev.MessageIDs...), spent.Plus(*ev.Usage)
			if ev.Error != nil && ev.Status == event.StatusError {
				assert.Contains(t, ev.Error.Message, "because you asked", "nothing else goes wrong")
			}
		}
		for _, ev := range events.OfType(event.TypeNotice) { // a steer that the model never got is taken back instead
			for _, name := range ev.MessageIDs {
				if i := slices.Index(given, name); i >= 0 && (ev.Outcome == event.Returned || !slices.Contains(answered, name)) {
					given = slices.Delete(given, i, i+1)
				}
			}
		}
		assert.ElementsMatch(t, given, answered)
		assert.Equal(t, spent.Tokens(), b.Usage.Own.Tokens())
	}
	s.WaitNoProcesses()
	assert.NotContains(t, s.Log(), `"level":"error"`)
}
