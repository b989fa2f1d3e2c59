package e2e

import (
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// limitedAgent is an account of its own, so that its limit holds up no other story.
const limitedAgent = "limited"

// waiting is the crash test's story of a session that meets a usage limit with a message queued, and goes on by itself.
type waiting struct {
	*chaos
	id           string
	acknowledged []string
}

func (w *waiting) prepare() []string {
	w.id, w.acknowledged = w.s.NewBlock(testkit.JSON{"name": "waiting", "agent": limitedAgent, "continue_after_limit": true}), nil
	return []string{"limit"}
}

func (w *waiting) play() {
	for _, text := range []string{"limit 300ms", "say morning"} {
		sent, ok := w.post("message", "/blocks/"+w.id+"/messages", testkit.JSON{"text": text})
		if !ok {
			return
		}
		w.acknowledged = append(w.acknowledged, sent.Field("id").Str)
	}
	w.step("limit", http.MethodGet, "/blocks/"+w.id+"/messages/"+w.acknowledged[1]+"?wait=true", nil)
}

func (w *waiting) check() {
	w.resume(w.id)
	log := w.s.Events(w.id)
	require.Contains(w.t, log.Texts(event.TypeUser), "say morning")
	cut := slices.DeleteFunc(log.OfType(event.TypeResult), func(ev event.Event) bool { return ev.Status == event.StatusOK })
	require.LessOrEqual(w.t, len(log.OfType(event.TypeUser)), len(w.acknowledged)+len(cut), "a cut turn was taken up twice")
}

// checkNotifications checks what the webhook got in this round against the logs.
func (c *chaos) checkNotifications() {
	told := c.receiver.awaitAll()
	c.receiver.forget()
	for _, batch := range c.batches("") {
		require.Equal(c.t, []string{"batch.done"}, told[batch])
	}
	for _, b := range c.list("parent_id=none") {
		if b.ID == c.veteran {
			continue // its log is of many rounds
		}
		for _, result := range c.s.Events(b.ID).OfType(event.TypeResult) {
			want := map[event.Status]string{
				event.StatusOK: "block.done", event.StatusInterrupted: "block.interrupted", event.StatusError: "block.limited",
			}[result.Status]
			require.Contains(c.t, told[b.ID], want, "the notifications of %s in round %d", b.Name, c.round)
		}
	}
}
