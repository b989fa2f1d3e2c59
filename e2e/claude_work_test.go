package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestClaudeDoesOverHTTPWhatItDoesInATerminal(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t, "--idle-after", "100ms")
	task := func(id string) gjson.Result { return s.Get("/blocks/" + id).Field("tasks.0") }

	// A timer fires when the next minute begins, so the rest happens meanwhile.
	timed := s.NewBlock(nil)
	model.When("tea time", mockmodel.Script("say The tea is ready."))
	s.Ask(timed, mockmodel.Script(`call CronCreate {"cron":"* * * * *","prompt":"tea\u0020time","recurring":false}`))
	assert.Equal(t, event.TaskTimer, task(timed).Get("kind").Str)
	assert.NotEqual(t, "waiting", s.Block(timed).State)

	id := s.NewBlock(testkit.JSON{"effort": "low", "permission_mode": "accept_edits", "allowed_tools": []string{"WebFetch"}})
	s.Patch("/blocks/"+id, testkit.JSON{"effort": "heroic"}).Expect(http.StatusUnprocessableEntity)
	log := testkit.JSON{"name": "build.log", "media_type": "text/plain", "data": []byte("walnut")}
	s.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": "See the log.", "attachments": []any{log}}).Expect(http.StatusOK)
	var path string
	for _, part := range model.AwaitRequest(t, "build.log").Parts {
		if _, named, found := strings.Cut(part.Text, "Attached files:\n"); found {
			path = strings.TrimSpace(named)
		}
	}
	awaitRelease(s, id)
	assert.Contains(t, s.Ask(id, mockmodel.Script(`call Read {"file_path":"`+path+`"}`, "quote")).Text, "walnut")
	assert.Equal(t, "low", gjson.GetBytes(model.AwaitRequest(t, "walnut").Body, "output_config.effort").Str)

	s.Send(id, mockmodel.Script(`call Bash {"command":"echo pecan; sh -c 'sleep 600'","run_in_background":true}`))
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	s.WaitState(id, "waiting")
	route := "/blocks/" + id + "/tasks/" + task(id).Get("id").Str
	testkit.WaitFor(t, "the task's output", func() bool { return strings.Contains(string(s.Get(route+"/output").Body), "pecan") })
	s.Post(route+"/stop", nil).Expect(http.StatusOK)
	awaitRelease(s, id)
	assert.Equal(t, event.TaskStopped, task(id).Get("status").Str)

	message := s.Send(id, mockmodel.Script("say Writing.", "gate write", "write "+filepath.Join(s.Work, "notes.txt")+" text"))
	model.AwaitGate(t, "write")
	s.Patch("/blocks/"+id, testkit.JSON{"permission_mode": "plan"}).Expect(http.StatusOK)
	model.Open("write")
	assert.Equal(t, event.StatusOK, s.WaitResult(id, message).Status, "the turn is not cut")
	assert.NoFileExists(t, filepath.Join(s.Work, "notes.txt"))

	require.Eventually(t, func() bool { return task(timed).Get("status").Str != event.TaskPending }, 2*time.Minute, 100*time.Millisecond)
	assert.Equal(t, event.TaskCompleted, task(timed).Get("status").Str)
	s.WaitEvent(timed, event.TypeText, "The tea is ready.")
	awaitRelease(s, timed)
}
