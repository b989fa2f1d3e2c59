package agent_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// piOnOpenAI returns Pi with a provider whose API has rules, and a way to change its key.
func piOnOpenAI(t *testing.T) (c cli, useKey func(string)) {
	t.Helper()
	c = oneCLI(t, pi.Driver{}, (*testkit.Sandbox).UsePi)
	useKey = func(key string) {
		testkit.WriteFile(t, filepath.Join(c.Home, ".pi/agent/models.json"), fmt.Sprintf(
			`{"providers":{"mock":{"baseUrl":"%s/v1","api":"openai-responses","apiKey":%q,"models":[{"id":"m1","input":["text","image"]}]}}}`, c.model.URL, key))
	}
	useKey("made-up")
	return c, useKey
}

func TestPiGoesOnAfterARefusal(t *testing.T) {
	c, useKey := piOnOpenAI(t)
	talk := c.start(agent.Launch{})
	talk.Turn("The word is walnut.")
	assert.Equal(t, event.CodePromptTooLong, codeOf(talk.Turn(oversized())))
	require.Equal(t, "ok", codeOf(talk.Turn("shorter")))

	talk.Send(agent.Message{Text: "look", Attachments: []event.Attachment{{MediaType: "image/jpeg", Data: smallPNG(t)}}})
	require.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{})))
	assert.Equal(t, "image/png", c.model.LastRequest(t).Last(mockmodel.RoleImage))
	talk.Stop()

	resumed := agent.Launch{SessionID: talk.SessionID()}
	talk = c.start(resumed)
	assert.Equal(t, "ok", codeOf(talk.Turn("and after a resume")))
	useKey(mockmodel.UnpaidKey)
	assert.Equal(t, event.CodeBudget, codeOf(c.start(agent.Launch{OneShot: true}).Turn("hello")))
}

func TestPiExtensionsThatTimeOutOrBlock(t *testing.T) {
	c := oneCLI(t, pi.Driver{}, (*testkit.Sandbox).UsePi)
	testkit.WriteFile(t, filepath.Join(c.Home, ".pi/agent/extensions/guard.js"), `export default (pi) => {
  pi.on("input", ({ text }) => ({ action: text.includes("password") ? "handled" : "continue" }));
  pi.on("tool_call", async (_, { ui }) => {
    if ((await ui.confirm("First?", "")) && (await ui.confirm("Second?", ""))) await ui.confirm("Third?", "", { timeout: 50 });
  });
};`)
	talk := c.start(in(agent.ModeBypass))
	assert.Equal(t, event.CodeBlocked, codeOf(talk.Turn("my password")))
	assert.Equal(t, event.CodeBlocked, codeOf(c.start(agent.Launch{OneShot: true}).Turn("my password")))

	talk.Say(mockmodel.Script("sh sleep 120"))
	for i := range 2 {
		talk.Await("a dialog", func() bool { return len(talk.Requests) > i })
		talk.Answer(talk.Requests[i].ID, agent.Answer{Allow: true})
	}
	talk.Await("the dialog's end", func() bool { return len(talk.Withdrawn) > 0 })
	require.Len(t, talk.Requests, 3)
	assert.Equal(t, []string{talk.Requests[2].ID}, talk.Withdrawn)
	assert.Len(t, talk.Ends, 1)
}
