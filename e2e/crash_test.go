package e2e

import (
	"net/http"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestAClaudeSessionComesBackFromKill9(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)

	code := regexp.MustCompile(`/#code=(\S+)`)
	testkit.WaitFor(t, "the login URL", func() bool { return code.MatchString(s.Log()) })
	browser := s.For(t)
	browser.Token = code.FindStringSubmatch(s.Log())[1]
	assert.Equal(t, s.Token, browser.Post("/login", nil).Expect(http.StatusOK).Field("token").Str)

	id := s.NewBlock(nil)
	tab := s.Dial("block_id=" + id)
	cut := s.Send(id, "The code word is quokka. "+mockmodel.Script(
		"say Let", "gate second word", "say me look.", "sh echo $$ > command.pid; exec sleep 600"))
	tab.UntilDraft("Let")
	model.Open("second word")
	request := tab.UntilEvent(event.TypeRequest)
	assert.Equal(t, "Bash", request.Tool)
	before := s.Answer(id, request.RequestID, "allow")
	command, cli := testkit.WaitForPIDFile(t, filepath.Join(s.Work, "command.pid")), testkit.FindProcess(t, before.PID())
	tab.UntilEvent(event.TypeRequestResolved)
	testkit.WaitFor(t, "the CLI to save the call", func() bool { return claudeHasSaved(s, before.SessionID(), "tool_use") })

	s.Kill9()
	testkit.WaitGone(t, cli, command)
	s.WaitNoProcesses()

	s.Start()
	b, events := s.Block(id), s.Events(id)
	assert.Equal(t, tab.Events, events[:len(tab.Events)], "all that a client saw")
	assert.Equal(t, []string{"Let me look."}, events.Texts(event.TypeText))
	assert.Equal(t, []event.Type{event.TypeResult, event.TypeDivider}, events[len(events)-2:].Types())
	assert.Equal(t, new(true), events[len(events)-1].TurnCut)
	assert.Equal(t, event.StatusInterrupted, s.WaitResult(id, cut).Status)
	assert.Equal(t, "idle", b.State)
	assert.True(t, b.Interrupted())
	assert.Zero(t, b.PID())
	assert.True(t, b.Usage.Own.Incomplete)
	assert.Equal(t, model.Usage().Tokens(), b.Usage.Own.Tokens(), "a cut turn keeps the tokens that were seen")
	assert.Len(t, model.Requests(), 1, "nothing is sent again unasked")

	secondTab := s.Dial("")
	s.Post("/service/update_object_meta", testkit.JSON{"oref": "block:" + id, "meta": testkit.JSON{"session:was_interrupted": nil}}).Expect(http.StatusOK)
	secondTab.UntilBlock(id, "the banner to go", func(b testkit.Block) bool { return !b.Interrupted() })

	assert.Equal(t, "Back.", s.Ask(id, mockmodel.Script("say Back.")).Text)
	assert.Equal(t, 1, model.LastRequest(t).Count("quokka"))
	assert.Equal(t, "Let me look.", firstPart(model.LastRequest(t), mockmodel.RoleAssistant))
	assert.Equal(t, before.SessionID(), s.Block(id).SessionID())
	assert.Equal(t, []event.Outcome{event.DividerInterrupted}, s.Events(id).Outcomes(event.TypeDivider))
}

func TestASessionIDThatClaudeRejectsGivesAFreshConversationUnderABanner(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	stale := uuid.NewString()
	id := s.NewBlock(testkit.JSON{"session_id": stale})
	tab := s.Dial("")

	message := s.Send(id, mockmodel.Script("gate seen", "say Hello."))
	tab.UntilBlock(id, "the banner, live", testkit.Block.ResumeFailed)
	model.Open("seen")
	assert.Equal(t, "Hello.", s.WaitResult(id, message).Text)

	b := s.Block(id)
	assert.True(t, b.ResumeFailed())
	assert.NotContains(t, []string{"", stale}, b.SessionID())
	assert.Len(t, model.Requests(), 1)
	events := s.Events(id)
	assert.Equal(t, []event.Type{event.TypeUser, event.TypeDivider, event.TypeText, event.TypeResult}, events.Types())
	assert.Equal(t, event.DividerFresh, events[1].Outcome)
	assert.Equal(t, events[0].Text.String(), model.LastRequest(t).Prompt(), "there is no record to carry")

	s.Ask(id, "And on.")
	assert.True(t, s.Block(id).ResumeFailed(), "the banner stays until it is dismissed")
}

func TestResumeContinuesTheCutTurnAndThenTheHeldMessages(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	tab := s.Dial("block_id=" + id)
	s.Send(id, "First. "+mockmodel.Script("say Half a", "hang"))
	held := s.Send(id, mockmodel.Script("say Second."))
	tab.UntilDraft("Half a")
	testkit.WaitFor(t, "the CLI to save the prompt", func() bool { return claudeHasSaved(s, s.Block(id).SessionID(), `"role":"user"`) })

	s.Restart()
	assert.True(t, s.Block(id).Interrupted(), "an orderly shutdown, too, cuts a turn")
	assert.Equal(t, "held", s.Messages(id)[1].State)
	assert.True(t, s.WaitEvent(id, event.TypeText, "Half a").Partial)

	s.Post("/blocks/"+id+"/resume", nil).Expect(http.StatusAccepted)
	assert.Equal(t, "Second.", s.WaitResult(id, held).Text)
	requests := model.Requests()
	require.Len(t, requests, 3)
	assert.Contains(t, requests[1].Prompt(), "continue")
	assert.Equal(t, 1, requests[2].Count("First."))
	assert.False(t, s.Block(id).Interrupted())
}

func TestUnfinishedTextAndAnOpenRequestAfterKill9(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	counting, asking, resting := s.NewBlock(nil), s.NewBlock(nil), s.NewBlock(nil)
	s.Ask(resting, "say hi")
	s.Send(asking, "run touch never")
	request := s.WaitRequest(asking)
	tab := s.Dial("block_id=" + counting)
	s.Send(counting, "count 1000")
	// The demo counts at most twenty a second, and text is saved once a second.
	tab.Until("the count to reach 60", func(f testkit.Frame) bool { return regexp.MustCompile(`\b6\d\b`).MatchString(f.Text) })

	s.Kill9()
	s.Start()
	assert.True(t, s.WaitEvent(counting, event.TypeText, "1 2 3").Partial)
	assert.Empty(t, s.Block(asking).Requests)
	assert.Equal(t, []event.Outcome{event.Expired}, s.Events(asking).Outcomes(event.TypeRequestResolved))
	s.Post("/blocks/"+asking+"/requests/"+request.RequestID, testkit.JSON{"decision": "allow"}).Problem(http.StatusConflict)
	assert.Equal(t, new(false), s.WaitEvent(resting, event.TypeDivider, "interrupted").TurnCut)
	assert.Equal(t, event.StatusOK, s.Block(resting).Result.Status)

	assert.False(t, s.Post("/blocks/"+resting+"/resume", nil).Expect(http.StatusOK).Block().Interrupted())
	s.Ask(resting, "say again")
	s.Restart()
	assert.False(t, s.Block(resting).Interrupted(), "an idle block gets no banner from an orderly shutdown")
}
