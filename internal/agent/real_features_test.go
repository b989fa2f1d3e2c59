package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// opencode is the plain ACP driver, with the argument that a profile would give.
type opencode struct{ acp.Driver }

func (d opencode) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	invocation, protocol, err := d.Driver.Prepare(launch)
	invocation.Args = []string{"acp"}
	return invocation, protocol, err
}

func TestAttachedFileIsReadUnaskedAndNotWritten(t *testing.T) {
	for name, each := range map[string]struct {
		driver  agent.Driver
		install func(*testkit.Sandbox, testing.TB, string) string
		read    string
		kind    event.ToolKind
	}{
		"codex":    {codex.Driver{}, (*testkit.Sandbox).UseCodex, "sh cat 'FILE'", event.ToolCommand},
		"pi":       {pi.Driver{}, (*testkit.Sandbox).UsePi, `call read {"path":"FILE"}`, event.ToolRead},
		"gemini":   {acp.Gemini(), (*testkit.Sandbox).UseGemini, `call read_file {"file_path":"FILE"}`, event.ToolRead},
		"opencode": {opencode{}, (*testkit.Sandbox).UseOpencode, `call read {"filePath":"FILE"}`, event.ToolRead},
	} {
		t.Run(name, func(t *testing.T) {
			c := oneCLI(t, each.driver, each.install)
			launch := in(agent.ModeAcceptEdits)
			launch.AttachmentsDir = filepath.Join(c.Dir, "attachments")
			talk := c.start(launch)
			talk.Await("the start", func() bool { return name == "codex" || talk.SessionID() != "" })
			log, blob := filepath.Join(launch.AttachmentsDir, "1/my (ü).log"), filepath.Join(launch.AttachmentsDir, "1/core.bin")
			testkit.WriteFile(t, log, "walnut\n")
			testkit.WriteFile(t, blob, "\x00\xff\x00")
			read := strings.ReplaceAll(each.read, "FILE", log)

			talk.Send(agent.Message{Text: mockmodel.Script(read), Files: []agent.File{
				{Path: log, MediaType: "text/plain"}, {Path: blob, MediaType: "application/octet-stream"},
			}})
			require.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{})))
			assert.Empty(t, talk.Requests)
			assert.True(t, c.model.LastRequest(t).Contains(blob))
			assert.Contains(t, c.model.LastRequest(t).Last(mockmodel.RoleToolResult), "walnut")
			calls := talk.OfType(event.TypeToolCall)
			require.Len(t, calls, 1)
			assert.Equal(t, each.kind, calls[0].ToolKind)
			assert.Contains(t, calls[0].Subject, log)

			talk.Turn(mockmodel.Script("write " + blob + " x"))
			assert.Equal(t, "\x00\xff\x00", c.read(blob))
			if name == "gemini" { // which refuses by itself
				assert.Contains(t, c.model.LastRequest(t).Last(mockmodel.RoleToolResult), "Path not in workspace")
				return
			}
			require.NotEmpty(t, talk.Requests)
			assert.Equal(t, event.ToolEdit, talk.Requests[0].ToolKind)
			assert.Contains(t, talk.Requests[0].Subject, blob)
		})
	}
}

func TestGeminiOutlivesARefusedFileAndReadsOthersAfterAResume(t *testing.T) {
	c := oneCLI(t, acp.Gemini(), (*testkit.Sandbox).UseGemini)
	c.Env["GEMINI_CLI_AUTH_OVERRIDE"] = "gemini-api-key" // or the first load would only find that out
	launch := in(agent.ModePlan)
	launch.AttachmentsDir = filepath.Join(c.Dir, "attachments")
	talk := c.start(launch)
	attach := func(name, content string) string {
		path := filepath.Join(launch.AttachmentsDir, name)
		testkit.WriteFile(t, path, content)
		talk.Send(agent.Message{Text: "look", Files: []agent.File{{Path: path}}})
		return codeOf(talk.Finish(agent.Answer{}))
	}
	assert.Equal(t, "ok", attach("paper.pdf", "%PDF-1.4\n"))
	assert.Equal(t, "application/pdf", c.model.LastRequest(t).Last(mockmodel.RoleImage))
	assert.Equal(t, event.CodeModelError, attach("false.png", "\x00 no image"))
	assert.Equal(t, "ok", attach("a.log", "walnut"))
	talk.Stop()

	launch.SessionID, launch.Memo = talk.SessionID(), talk.Memo
	talk = c.start(launch)
	assert.Equal(t, "ok", codeOf(talk.Turn(mockmodel.Script(`call read_file {"file_path":"`+launch.AttachmentsDir+`/a.log"}`))))
	assert.Contains(t, c.model.LastRequest(t).Last(mockmodel.RoleToolResult), "walnut")
	talk.Stop()

	require.NoError(t, os.RemoveAll(launch.AttachmentsDir))
	talk = c.start(launch)
	talk.Await("the directory to be forgotten", func() bool { return talk.Memo != nil })
	launch.Memo = talk.Memo
	invocation, _, err := c.driver.Prepare(launch)
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(invocation.Args, " "), launch.AttachmentsDir)
}

func TestEffortIsGivenAndTakenBack(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		_, _, err := c.driver.Prepare(agent.Launch{Settings: agent.Settings{Effort: "heroic"}})
		require.ErrorContains(t, err, "medium, high")
		launch := agent.Launch{Settings: agent.Settings{Model: map[string]string{"pi": "thinker"}[c.name]}}
		var sent []string
		for _, launch.Effort = range []string{"", "high", ""} {
			talk := c.start(launch)
			require.Equal(t, "ok", codeOf(talk.Turn("hello")))
			talk.Stop()
			launch.SessionID, launch.Memo = talk.SessionID(), talk.Memo
			sent = append(sent, gjson.GetBytes(c.model.LastRequest(t).Body, "[reasoning.effort,thinking.budget_tokens]").Raw)
		}
		assert.NotEqual(t, sent[0], sent[1])
		assert.Equal(t, sent[0], sent[2])
	})
}

func TestOpencodeHasAnEffortAndAChecklist(t *testing.T) {
	c := oneCLI(t, opencode{}, (*testkit.Sandbox).UseOpencode)
	talk := c.start(agent.Launch{Settings: agent.Settings{Effort: "high"}})
	assert.Equal(t, event.CodeUnsupported, codeOf(talk.Turn("with a model that has none")))
	var sent []string
	for _, effort := range []string{"", "high", ""} {
		require.True(t, talk.Apply(agent.Settings{PermissionMode: agent.ModeDefault, Model: "mock/thinker", Effort: effort}))
		require.Equal(t, "ok", codeOf(talk.Turn(mockmodel.Script(`call todowrite {"todos":[{"content":"Eat","status":"in_progress","priority":"high"}]}`))))
		sent = append(sent, gjson.GetBytes(c.model.LastRequest(t).Body, "reasoning.effort").Str)
	}
	assert.NotEqual(t, "high", sent[0])
	assert.Equal(t, []string{sent[0], "high", sent[0]}, sent)
	assert.Equal(t, []event.Todo{{Text: "Eat", Status: event.TodoInProgress}}, talk.Checklist)
}

func TestSessionGoesOnWithoutAServerThatFailed(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		servers := c.toolServers()
		servers["broken"] = agent.MCPServer{URL: servers["other"].URL + "/?key=hidden", Headers: map[string]string{"Authorization": "wrong"}}
		talk := c.start(agent.Launch{MCPServers: servers, AllowedTools: []string{"mcp__other", "Bash(touch:*)"}})
		require.Equal(t, "ok", codeOf(talk.Turn(mockmodel.Script("call pong", "sh touch allowed"))))
		assert.Equal(t, []string{"pong", "allowed"}, c.made("pong", "allowed"))
		notices := strings.Join(talk.Texts(event.TypeNotice), "\n")
		assert.Contains(t, notices, "broken")
		assert.NotContains(t, notices, "hidden")
	})
}

func TestCodexChecklistAndTasks(t *testing.T) {
	c := defaultCodex(t)
	talk := c.start(agent.Launch{})
	background := func(script string) string {
		return "call exec_command " + string(event.JSON(map[string]any{"cmd": script, "yield_time_ms": 250}))
	}
	talk.Say(mockmodel.Script(
		`call update_plan {"plan":[{"step":"Crack","status":"completed"},{"step":"Eat","status":"in_progress"}]}`,
		background("until test -e go; do sleep 0.05; done; echo late; exit 3"),
		background("while echo tick; do sleep 0.1; done")))
	require.Equal(t, "ok", codeOf(talk.Finish(agent.Answer{Allow: true})))
	assert.Equal(t, []event.Todo{{Text: "Crack", Status: event.TodoCompleted}, {Text: "Eat", Status: event.TodoInProgress}}, talk.Checklist)
	assert.Zero(t, talk.Tasks, "a task does not make the block wait")
	require.Len(t, talk.Reported, 2)
	calls := talk.OfType(event.TypeToolCall)
	failing, ticking := calls[0].CallID, calls[1].CallID

	testkit.WriteFile(t, filepath.Join(c.Work, "go"), "")
	talk.Await("an end and some output", func() bool { return len(talk.Reported) == 3 && talk.TaskOutputs[ticking] != "" })
	assert.Equal(t, event.Task{ID: failing, Kind: event.TaskCommand, Description: calls[0].Subject, Status: event.TaskFailed, ExitCode: new(3), CallID: failing}, talk.Reported[2].Task)
	assert.Equal(t, "late\n", talk.TaskOutputs[failing])

	talk.StopTask(ticking)
	talk.Await("the stop", func() bool { return len(talk.Reported) == 4 })
	assert.Equal(t, event.TaskStopped, talk.Reported[3].Status)
	assert.Equal(t, "ok", codeOf(talk.Turn("again")))
}
