package e2e

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestConformanceAConversationWhoseFolderHasGoneIsAdoptedIntoAnother(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if c.model == nil {
			return // nobody begins the demo in a terminal
		}
		gone := c.Mkdir(t, "gone")
		id := c.NewBlock(testkit.JSON{"cwd": gone})
		c.succeed(id, "The word is walnut. "+c.script("say noted"))
		session := c.Control(id, "stop").SessionID()
		c.Delete("/blocks/" + id).Expect(http.StatusNoContent)
		require.NoError(t, os.RemoveAll(gone))

		listed := c.Get("/cli-sessions?q=WALNUT+gone").Expect(http.StatusOK).Field("sessions.0")
		assert.Equal(t, session, listed.Get("session_id").Str)
		assert.True(t, listed.Get("cwd_missing").Bool())

		adopted := c.NewBlock(testkit.JSON{"session_id": session, "cwd": c.Work})
		assert.Equal(t, []event.Type{event.TypeUser, event.TypeText}, c.Events(adopted).Types())
		c.decide(adopted, c.script("sh touch arrived"), "allow")
		assert.FileExists(t, c.file("arrived"))
		assert.Equal(t, 1, c.model.LastRequest(t).Count("walnut"))
		assert.False(t, c.model.LastRequest(t).Contains(recordTag), "the model has the conversation itself")
		assert.Empty(t, c.Events(adopted).OfType(event.TypeDivider))
	})
}
