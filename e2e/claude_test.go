package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// onePixelPNG is an image in base64.
const onePixelPNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

// claudeHasSaved reports whether Claude Code's own file of a session contains text.
func claudeHasSaved(s *testkit.Server, sessionID, text string) bool {
	files, _ := filepath.Glob(filepath.Join(s.Home, ".claude", "projects", "*", sessionID+".jsonl"))
	for _, file := range files {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), text) {
			return true
		}
	}
	return false
}

func firstPart(request mockmodel.Request, role mockmodel.Role) string {
	for _, part := range request.Parts {
		if part.Role == role {
			return part.Text
		}
	}
	return ""
}

func TestClaudeThinksCallsToolsAndTakesImages(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(testkit.JSON{"permission_mode": "accept_edits", "system_prompt": "Speak like a pirate."})
	notes := filepath.Join(s.Work, "notes.txt")

	result := s.Ask(id, mockmodel.Script("think Hmm, <b> & é.", "write "+notes+" old",
		`call Edit {"file_path":"`+notes+`","old_string":"old","new_string":"new"}`, "sh cat notes.txt", "quote"))
	assert.Equal(t, "new", result.Text)
	events := s.Events(id)
	assert.Equal(t, []string{"Hmm, <b> & é."}, events.Texts(event.TypeThinking))
	calls, results := events.OfType(event.TypeToolCall), events.OfType(event.TypeToolResult)
	require.Len(t, results, 3)
	assert.Equal(t, []event.Edit{{Path: notes, New: "old"}}, calls[0].Edits)
	assert.Equal(t, []event.Edit{{Path: notes, Old: "old", New: "new"}}, calls[1].Edits)
	assert.Equal(t, calls[2].CallID, results[2].CallID)
	assert.JSONEq(t, `"new"`, string(results[2].Output))
	assert.Contains(t, model.LastRequest(t).System, "Speak like a pirate.")

	image := testkit.JSON{"name": "dot.png", "media_type": "image/png", "data": onePixelPNG}
	s.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": "What is this?", "attachments": []any{image}}).Expect(http.StatusOK)
	assert.Equal(t, "image/png", model.LastRequest(t).Last(mockmodel.RoleImage))

	b := s.Block(id)
	assert.Equal(t, mockmodel.AnthropicUsage().Tokens(), b.Context.Used)
	assert.Positive(t, b.Context.Size)
	menu := s.Get("/blocks/" + id + "/menu")
	assert.Contains(t, menu.Field("commands.#.name").Raw, `"compact"`)
	assert.Contains(t, menu.Field("models.#.name").Raw, `"sonnet"`)
	assert.Empty(t, s.Events(id).OfType(event.TypeRaw), "every frame is understood")
}

func TestClaudeAsksPermission(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)

	message := s.Send(id, mockmodel.Script("sh touch denied", "sh touch always", "sh touch always"))
	s.Post("/blocks/"+id+"/requests/"+s.WaitRequest(id).RequestID, testkit.JSON{"decision": "deny", "message": "Not that one."}).Expect(http.StatusOK)
	s.Answer(id, s.WaitRequest(id).RequestID, "allow_always")
	assert.Equal(t, event.StatusOK, s.WaitResult(id, message).Status)
	assert.NoFileExists(t, filepath.Join(s.Work, "denied"))
	assert.True(t, model.LastRequest(t).Contains("Not that one."))
	assert.NoDirExists(t, filepath.Join(s.Work, ".claude"), "nothing is written into the project's settings")

	s.Control(id, "stop")
	require.NoError(t, os.Remove(filepath.Join(s.Work, "always")))
	s.Ask(id, mockmodel.Script("sh touch always"))
	assert.FileExists(t, filepath.Join(s.Work, "always"), "allow_always outlasts the process")

	s.Send(id, mockmodel.Script("sh touch another"))
	s.WaitRequest(id)
	b := s.Control(id, "cancel")
	assert.Equal(t, event.StatusCancelled, b.Result.Status)
	assert.Empty(t, b.Requests)
	assert.Equal(t, []event.Outcome{event.Deny, event.AllowAlways, event.Withdrawn}, s.Events(id).Outcomes(event.TypeRequestResolved))
}

func TestClaudeAsksQuestionsAndHasItsPlanApproved(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(testkit.JSON{"permission_mode": "plan"})

	message := s.Send(id, mockmodel.Script("sh touch changed", "write changed too", `call AskUserQuestion {"questions":[{"question":"Which?","header":"Pick",`+
		`"multiSelect":false,"options":[{"label":"Left","description":"l"},{"label":"Right","description":"r"}]}]}`, "quote"))
	question := s.WaitRequest(id)
	require.Equal(t, event.RequestQuestion, question.Kind)
	s.Post("/blocks/"+id+"/requests/"+question.RequestID, testkit.JSON{"decision": "allow", "answers": testkit.JSON{"Which?": "Right"}}).Expect(http.StatusOK)
	assert.Contains(t, s.WaitResult(id, message).Text, "Right")
	assert.NoFileExists(t, filepath.Join(s.Work, "changed"), "plan mode changes nothing")

	planFile := regexp.MustCompile(regexp.QuoteMeta(s.Home) + `/\.claude/plans/[\w-]+\.md`).Find(model.LastRequest(t).Body)
	message = s.Send(id, mockmodel.Script("write "+string(planFile)+" 1. Go right.", "call ExitPlanMode"))
	plan := s.WaitRequest(id)
	require.Equal(t, event.RequestPlan, plan.Kind)
	assert.Equal(t, "1. Go right.", gjson.GetBytes(plan.Input, "plan").Str)
	s.Answer(id, plan.RequestID, "allow")
	s.WaitResult(id, message)
	assert.Equal(t, "default", s.Block(id).PermissionMode)
}

func TestAProfilesOwnSettingsHoldBesideBelays(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseClaude(t, model.URL)
	s.Configure(`agents.claude.args = ["--settings", '{"env":{"MINE":"kept"}}']`)
	s.Start()
	id := s.NewBlock(testkit.JSON{"permission_mode": "plan"})
	s.Ask(id, mockmodel.Script("sh touch changed"))
	assert.True(t, model.LastRequest(t).Contains("Nothing may be changed in plan mode"), "Belay is asked, and no classifier")

	s.Patch("/blocks/"+id, testkit.JSON{"permission_mode": "default"}).Expect(http.StatusOK)
	message := s.Send(id, mockmodel.Script("sh touch other; printenv MINE", "quote"))
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	assert.Equal(t, "kept", s.WaitResult(id, message).Text)
	assert.Empty(t, s.Events(id).OfType(event.TypeNotice))
}

func TestClaudeIsQueuedSteeredAndCancelled(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	send := func(mode string, actions ...string) string {
		return s.Post("/blocks/"+id+"/messages", testkit.JSON{"text": mockmodel.Script(actions...), "mode": mode}).Message().ID
	}
	handedOver := func(text string) {
		testkit.WaitFor(t, "the CLI to queue "+text, func() bool { return claudeHasSaved(s, s.Block(id).SessionID(), text) })
	}

	// A steer joins the turn after its tool call. A queued message waits for the end.
	first := send("queue", "gate tool", "sh echo one", "say not steered")
	model.AwaitGate(t, "tool")
	queued, steer := send("queue", "say queued"), send("steer", "say joined")
	handedOver("say joined")
	model.Open("tool")
	assert.Equal(t, "queued", s.WaitResult(id, queued).Text)
	results := s.Events(id).OfType(event.TypeResult)
	require.Len(t, results, 2)
	assert.Equal(t, []string{first, steer}, results[0].MessageIDs)
	assert.Equal(t, "joined", results[0].Text.String())

	// One that comes during the final answer gets a turn, and a result, of its own.
	first = send("queue", "say final", "gate answer")
	model.AwaitGate(t, "answer")
	steer = send("steer", "say late")
	handedOver("say late")
	model.Open("answer")
	assert.Equal(t, "final", s.WaitResult(id, first).Text)
	assert.Equal(t, "late", s.WaitResult(id, steer).Text)

	// now cuts the stream, keeps what was said, and leaves a steer that the model never got for afterwards.
	tab, pid := s.Dial("block_id="+id), s.Block(id).PID()
	first = send("queue", "say So far", "hang")
	tab.UntilDraft("So far")
	steer = send("steer", "say afterwards")
	handedOver("say afterwards")
	assert.Equal(t, event.StatusOK, s.WaitResult(id, send("now", "say instead")).Status)
	assert.Equal(t, event.StatusCancelled, s.WaitResult(id, first).Status)
	assert.Equal(t, event.StatusOK, s.WaitResult(id, steer).Status)
	assert.Equal(t, 1, model.LastRequest(t).Count("say afterwards"))
	assert.True(t, s.WaitEvent(id, event.TypeText, `"text":"So far"`).Partial)

	// Cancel ends the running command, and keeps the process.
	send("queue", "sh echo $$ > command.pid; exec sleep 600")
	s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	command := testkit.WaitForPIDFile(t, filepath.Join(s.Work, "command.pid"))
	b := s.Control(id, "cancel")
	testkit.WaitGone(t, command)
	assert.Equal(t, event.StatusCancelled, b.Result.Status)
	assert.Equal(t, pid, b.PID())
}

func TestClaudeIsCancelledBeforeItBeginsTheTurn(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Send(id, mockmodel.Script("hang"))
	s.WaitBlock(id, "a process", func(b testkit.Block) bool { return b.PID() != 0 })
	assert.Equal(t, event.StatusCancelled, s.Control(id, "cancel").Result.Status)
	assert.Equal(t, "next", s.Ask(id, mockmodel.Script("say next")).Text)
}

func TestClaudeRunsSlashCommandsCompactsAndClears(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, "The code word is quokka.")
	first := s.Block(id).SessionID()

	assert.Contains(t, s.Ask(id, "/cost").Text, "cost")
	assert.Equal(t, event.StatusOK, s.Ask(id, "/compact").Status)
	assert.Equal(t, first, s.Block(id).SessionID())
	s.Control(id, "stop")

	assert.Equal(t, event.StatusOK, s.Ask(id, "/clear").Status, "as the first message after a resume")
	assert.NotContains(t, []string{"", first}, s.Block(id).SessionID())
	assert.Zero(t, s.Block(id).Context.Used)
	s.Control(id, "stop")
	s.Ask(id, "What was it?")
	assert.False(t, model.LastRequest(t).Contains("quokka"))
	assert.Equal(t, []event.Outcome{event.DividerCompacted, event.DividerCleared}, s.Events(id).Outcomes(event.TypeDivider))
	assert.Equal(t, model.Usage().Tokens(), s.Block(id).Usage.Own.Tokens(), "compaction is counted")
}

func TestClaudesUsageIsExactAcrossSubagentsResumesAndKills(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, "one")
	perReply := s.Block(id).Usage.Own.Cost()
	require.Positive(t, perReply)

	s.Ask(id, mockmodel.Script(`call Agent {"description":"look","run_in_background":false,"prompt":"`+mockmodel.Script("sh echo child")+`"}`))
	calls := s.Events(id).OfType(event.TypeToolCall)
	require.Len(t, calls, 2)
	assert.Equal(t, calls[0].CallID, calls[1].ParentCallID)

	s.Control(id, "stop")
	s.Ask(id, "after an orderly exit")
	require.NoError(t, syscall.Kill(s.Block(id).PID(), syscall.SIGKILL))
	s.WaitBlock(id, "the exit", func(b testkit.Block) bool { return b.PID() == 0 })
	s.Ask(id, "after a kill")

	want := model.Usage()
	want.CostUSD = event.Dollars(perReply * float64(len(model.Requests())))
	assert.Equal(t, want, s.Block(id).Usage.Own)

	// A turn that is stopped keeps what was seen of it, and the next does not count that again.
	s.Send(id, mockmodel.Script("sh touch cut"))
	s.WaitRequest(id)
	assert.True(t, s.Control(id, "stop").Usage.Own.Incomplete)
	s.Ask(id, "after a cut")
	assert.Equal(t, model.Usage().InputTokens, s.Block(id).Usage.Own.InputTokens)
}

func TestABackgroundTaskKeepsClaudeWaitingAndStartsAnotherTurn(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t, "--idle-after", "1ms")
	id := s.NewBlock(nil)
	task := mockmodel.Script("gate background", "sh touch made", "say Child done.")

	assert.Equal(t, "Started.", s.Ask(id, mockmodel.Script(`call Agent {"description":"work","prompt":"`+task+`"}`, "say Started.")).Text)
	between := s.Block(id)
	assert.Equal(t, "waiting", between.State)

	model.Open("background")
	assert.Equal(t, between.PID(), s.Answer(id, s.WaitRequest(id).RequestID, "allow").PID())
	b := s.WaitSettled(id)
	results := s.Events(id).OfType(event.TypeResult)
	require.Len(t, results, 2)
	assert.Empty(t, results[1].MessageIDs)
	assert.FileExists(t, filepath.Join(s.Work, "made"))
	assert.Equal(t, model.Usage().Tokens(), b.Usage.Own.Tokens())
}

func TestClaudeAnswersAfterLosingABackgroundCommand(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, mockmodel.Script(`call Bash {"command":"sleep 600","run_in_background":true}`))
	require.Equal(t, "waiting", s.Block(id).State)
	require.NoError(t, syscall.Kill(s.Block(id).PID(), syscall.SIGKILL))
	s.WaitState(id, "idle")
	s.WaitNoProcesses()

	// The CLI opens with an empty turn of its own, whose result is not this message's.
	assert.Equal(t, "Still here.", s.Ask(id, mockmodel.Script("say Still here.")).Text)
	assert.Len(t, s.Events(id).OfType(event.TypeResult), 2)
}

func TestClaudesRetriesAreNoticesAndItsAPIErrorsAreErrors(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)

	message := s.Send(id, mockmodel.Script("status 429 1 1", "gate retried", "say Through."))
	model.AwaitGate(t, "retried")
	b := s.WaitBlock(id, "a reason", func(b testkit.Block) bool { return b.Reason != nil })
	assert.Equal(t, event.ReasonRateLimited, b.Reason.Code)
	assert.NotNil(t, b.Reason.Until)
	model.Open("retried")
	assert.Equal(t, "Through.", s.WaitResult(id, message).Text)
	s.WaitEvent(id, event.TypeNotice, "429")

	tab := s.Dial("block_id=" + id)
	message = s.Send(id, mockmodel.Script("say Once", "gate seen", "drop 1", "say only."))
	tab.UntilDraft("Once")
	model.Open("seen")
	s.WaitResult(id, message)
	assert.Equal(t, []string{"Through.", "Once only."}, s.Events(id).Texts(event.TypeText), "a dropped stream leaves nothing")

	for fault, code := range map[string]string{
		"status 400": event.CodeModelError, "status 429 0 600": event.CodeRateLimited, "status 401": event.CodeNotLoggedIn,
	} {
		result := s.Ask(id, mockmodel.Script(fault))
		require.Equal(t, event.StatusError, result.Status, fault)
		assert.Equal(t, code, result.Error.Code, result.Error.Message)
	}
	assert.Equal(t, event.StatusOK, s.Ask(id, "And now?").Status)
	assert.Equal(t, b.PID(), s.Block(id).PID())
}

func TestAClaudeThatIsMissingOrNotLoggedInSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(testkit.JSON{"agent": "claude"})
	failure := s.Ask(id, "hello").Error
	assert.Equal(t, event.CodeAgentMissing, failure.Code)
	assert.Contains(t, failure.Message, "npm install")

	s.UseClaude(t, mockmodel.Start(t).URL)
	delete(s.Env, "ANTHROPIC_API_KEY")
	s.Restart()
	failure = s.Ask(id, "hello").Error
	assert.Equal(t, event.CodeNotLoggedIn, failure.Code)
	assert.Contains(t, failure.Message, "/login")
}

func TestSettingsChangedMidTurnApplyToClaudesNextTurn(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	message := s.Send(id, mockmodel.Script("gate changed", "sh echo one", "say Finished."))
	model.AwaitGate(t, "changed")
	usual := model.LastRequest(t).Model
	pid := s.Patch("/blocks/"+id, testkit.JSON{"model": "sonnet", "permission_mode": "accept_edits"}).Block().PID()
	model.Open("changed")
	assert.Equal(t, "Finished.", s.WaitResult(id, message).Text)
	assert.Equal(t, usual, model.LastRequest(t).Model)

	s.Ask(id, mockmodel.Script("write unasked.txt text"))
	assert.Contains(t, model.LastRequest(t).Model, "sonnet")
	assert.Equal(t, pid, s.Block(id).PID())

	// A system prompt takes a new process, in which a resume would bring back the old one, and the last model.
	s.Patch("/blocks/"+id, testkit.JSON{"model": "", "system_prompt": "Be brief."}).Expect(http.StatusOK)
	s.Ask(id, "again")
	assert.Equal(t, usual, model.LastRequest(t).Model)
	assert.Contains(t, model.LastRequest(t).System, "Be brief.")
	assert.True(t, model.LastRequest(t).Contains("Finished."))
}

func TestClaudeQuotingTheRejectionChangesNothing(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	s.Ask(id, "hello")
	session := s.Control(id, "stop").SessionID()

	words := "No conversation found with session ID: " + session
	assert.Equal(t, words, s.Ask(id, mockmodel.Script("say "+words, "sh echo "+words+" >&2", "quote")).Text)
	assert.False(t, s.Block(id).ResumeFailed())
	assert.Equal(t, session, s.Block(id).SessionID())
	assert.Empty(t, s.Events(id).OfType(event.TypeDivider))
}

func TestAnIsolatedRunOfClaudeHasItsOwnMCPServersAndNotTheProjects(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	testkit.WriteFile(t, filepath.Join(s.Work, ".claude", "settings.json"), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`)
	testkit.WriteFile(t, filepath.Join(s.Work, ".mcp.json"), `{"mcpServers":{"project":{"command":"touch","args":["connected"]}}}`)
	servers := testkit.JSON{"mine": testkit.JSON{"url": serveEchoTool(t, "made-up"), "headers": testkit.JSON{"X-Key": "made-up"}}}
	run := func(prompt string, isolated bool) event.Result {
		return *s.Post("/runs?wait=true", testkit.JSON{
			"prompt": prompt, "isolated": isolated, "mcp_servers": servers, "allowed_tools": []string{"mcp__mine"},
		}).Block().Result
	}

	assert.Equal(t, "echo: hi", run(mockmodel.Script(`call echo {"text":"hi"}`, "quote"), true).Text)
	assert.Contains(t, model.LastRequest(t).Tools, "mcp__mine__echo")
	assert.NoFileExists(t, filepath.Join(s.Work, "hooked"))
	assert.NoFileExists(t, filepath.Join(s.Work, "connected"))

	// A run also waits for a background command, and for the turn that follows it.
	result := run(mockmodel.Script(`call Bash {"command":"sleep 1","run_in_background":true}`, "say It has ended."), false)
	assert.Equal(t, "It has ended.", result.Text)
	assert.FileExists(t, filepath.Join(s.Work, "hooked"))
	var spent int64
	for _, run := range s.Get("/blocks?kind=run").Field("blocks.#.usage.own.output_tokens").Array() {
		spent += run.Int()
	}
	assert.Equal(t, model.Usage().OutputTokens, spent)
}
