package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestConformanceAConversationWhoseFolderHasGoneIsAdoptedIntoAnother(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if c.model == nil || c.plain() {
			return // nobody begins the demo in a terminal, and the other has no known files
		}
		gone := c.Mkdir(t, "gone")
		id := c.NewBlock(testkit.JSON{"cwd": gone})
		c.succeed(id, "The word is walnut. "+c.script("say noted"))
		require.Equal(t, event.StatusError, c.Ask(id, c.script("status 400")).Status)
		session := c.Control(id, "stop").SessionID()
		c.Delete("/blocks/" + id).Expect(http.StatusNoContent)
		require.NoError(t, os.RemoveAll(gone))

		listed := c.Get("/cli-sessions?q=WALNUT+gone").Expect(http.StatusOK).Field("sessions.0")
		assert.Equal(t, session, listed.Get("session_id").Str)
		assert.True(t, listed.Get("cwd_missing").Bool())

		adopted := c.NewBlock(testkit.JSON{"session_id": session, "cwd": c.Work})
		want := []event.Type{event.TypeUser, event.TypeText, event.TypeUser, event.TypeResult}
		if c.name == "gemini" {
			want = want[:3] // under ACP it saves no failure
		}
		assert.Equal(t, want, c.Events(adopted).Types())
		c.decide(adopted, c.script("sh touch arrived"), "allow")
		assert.FileExists(t, c.file("arrived"))
		assert.Equal(t, 1, c.model.LastRequest(t).Count("walnut"))
		assert.False(t, c.model.LastRequest(t).Contains(recordTag), "the model has the conversation itself")
		assert.Empty(t, c.Events(adopted).OfType(event.TypeDivider))
	})
}

func TestGeminiGoesOnFromItsOneObjectSession(t *testing.T) {
	t.Parallel()
	const session = "0b6f3a52-0000-4000-8000-000000000000"
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseGemini(t, model.URL)
	project := filepath.Join(s.Home, ".gemini/tmp/work")
	testkit.WriteFile(t, filepath.Join(project, ".project_root"), s.Work)
	testkit.WriteFile(t, filepath.Join(project, "chats/session-2025-09-01T10-00-0b6f3a52.json"), `{
  "sessionId": "`+session+`",
  "projectHash": "0",
  "startTime": "2025-09-01T10:00:00.000Z",
  "lastUpdated": "2025-09-01T10:00:02.000Z",
  "messages": [
    {"id": "a", "timestamp": "2025-09-01T10:00:01.000Z", "type": "user", "content": "The word is walnut."},
    {"id": "b", "timestamp": "2025-09-01T10:00:02.000Z", "type": "gemini", "content": "Noted."}
  ]
}`)
	s.Start()

	id := s.NewBlock(testkit.JSON{"agent": "gemini", "session_id": session})
	assert.Equal(t, event.StatusOK, s.Ask(id, mockmodel.Script("say I remember")).Status)
	assert.Equal(t, 1, model.LastRequest(t).Count("walnut"))
	assert.False(t, model.LastRequest(t).Contains(recordTag), "the model has the conversation itself")
	s.Control(id, "stop")
	s.Post("/blocks/"+id+"/sync", nil).Expect(http.StatusOK)
	assert.Equal(t, []string{"Noted.", "I remember"}, s.Events(id).Texts(event.TypeText))
	assert.Equal(t, session, s.Block(id).SessionID())
}
