package agent_test

import (
	"bytes"
	"image"
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func smallPNG(t *testing.T) []byte {
	t.Helper()
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	return picture.Bytes()
}

// checkAnswers has a person approve a write over a file, and deny a command, each with some words.
func checkAnswers(t *testing.T, c cli) *agenttest.Conversation {
	t.Helper()
	file, before := filepath.Join(c.Work, "notes"), strings.Repeat("a line\n", 40)
	testkit.WriteFile(t, file, before)
	talk := c.start(agent.Launch{})

	talk.Say(mockmodel.Script("write "+file+" gone", "say written"))
	assert.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{Allow: true, Message: "Then tidy up."})))
	require.Len(t, talk.Requests, 1)
	assert.Equal(t, before, talk.Requests[0].Edits[0].Old)
	assert.Equal(t, 1, c.model.LastRequest(t).Count("Then tidy up."))

	talk.Say(mockmodel.Script("sh touch denied", "say refused"))
	assert.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{Message: "Not on a Friday."})))
	assert.Equal(t, 1, c.model.LastRequest(t).Count("Not on a Friday."))
	assert.Equal(t, []string{"1", "2"}, talk.Took)
	assert.Equal(t, c.model.Usage().Tokens(), talk.Ends[0].Spend.Total().Tokens()+talk.Ends[1].Spend.Total().Tokens())
	return talk
}

func TestCardShowsWhatIsLostAndTheModelHearsTheAnswer(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) { checkAnswers(t, c) })
}

func TestGeminiHearsAnswersAndWhatItForgot(t *testing.T) {
	c := oneCLI(t, acp.Gemini(), (*testkit.Sandbox).UseGemini)
	const hooks = `"hooks":{"BeforeAgent":[{"hooks":[{"type":"command","command":"if grep -q password; then echo No secrets. >&2; exit 2; fi"}]}]},`
	settings := filepath.Join(c.Home, ".gemini/settings.json")
	testkit.WriteFile(t, settings, strings.Replace(c.read(settings), "{", "{"+hooks, 1))
	talk := checkAnswers(t, c)

	assert.Equal(t, event.CodeModelError, codeOf(talk.Turn("The word is walnut. "+mockmodel.Script("status 400"))))
	assert.Equal(t, event.CodePromptTooLong, codeOf(talk.Turn(oversized())))
	assert.Equal(t, event.CodeBlocked, codeOf(talk.Turn("my password")))
	talk.Send(agent.Message{Text: "Continue.", Attachments: []event.Attachment{{MediaType: "image/jpeg", Data: smallPNG(t)}}})
	assert.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{})))
	assert.Equal(t, 1, c.model.LastRequest(t).Count("walnut"))
	assert.False(t, c.model.LastRequest(t).Contains("password"))
}
