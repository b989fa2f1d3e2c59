package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// The conformance suite: what every agent does alike. Each test is a story, so that few processes are started.

func TestConformanceTurnsAndApprovals(t *testing.T) {
	forEachSubject(t, func(t *testing.T, c *trial) {
		id := c.NewBlock(nil)
		socket := c.Dial("block_id=" + id)

		message := c.Send(id, c.script("think Let me see.", "slow 5ms "+counting, "gate streamed"))
		socket.Until("unfinished text", func(f testkit.Frame) bool { return f.Type == "delta" && f.Kind == "text" && f.Text != "" })
		assert.Equal(t, "running", c.Block(id).State)
		c.open("streamed")
		assert.Equal(t, counting, c.WaitResult(id, message).Text)
		assert.Equal(t, []string{counting}, c.Events(id).Texts(event.TypeText))
		assert.Equal(t, []string{"Let me see."}, c.Events(id).Texts(event.TypeThinking))

		request, result := c.decide(id, c.script("sh echo made-$((6*7)) | tee allowed", "say done"), "allow")
		assert.Equal(t, event.RequestPermission, request.Kind)
		assert.Contains(t, string(request.Input), "tee allowed")
		assert.Equal(t, "done", result.Text)
		assert.FileExists(t, c.file("allowed"))
		call, output := c.WaitEvent(id, event.TypeToolCall, "tee allowed"), c.WaitEvent(id, event.TypeToolResult, "made-42")
		assert.Equal(t, call.CallID, output.CallID)
		assert.Equal(t, call.CallID, request.CallID)
		assert.False(t, output.IsError)

		c.decide(id, c.script("sh touch denied", "say refused"), "deny")
		assert.NoFileExists(t, c.file("denied"))
		assert.True(t, c.Events(id).OfType(event.TypeToolResult)[1].IsError)

		request, _ = c.decide(id, c.script("write "+c.file("notes.txt")+" hello", "say written"), "allow")
		require.Len(t, request.Edits, 1)
		assert.Equal(t, c.file("notes.txt"), request.Edits[0].Path)
		assert.Contains(t, request.Edits[0].New+request.Edits[0].Diff, "hello")

		c.decide(id, c.script("sh mkdir -p again"), "allow_always")
		c.succeed(id, c.script("sh mkdir -p again", "say unasked"))

		events := c.Events(id)
		assert.Equal(t, []event.Outcome{event.Allow, event.Deny, event.Allow, event.AllowAlways}, events.Outcomes(event.TypeRequestResolved))
		assert.Len(t, events.OfType(event.TypeResult), 6)
		assert.Len(t, events.OfType(event.TypeToolResult), len(events.OfType(event.TypeToolCall)))
		assert.Empty(t, events.Texts(event.TypeRaw), "every line was understood")
		c.checkUsage(c.Block(id), 6)

		if c.model != nil {
			assert.Positive(t, c.Block(id).Context.Used)
			checkImageAndMenu(t, c, id)

			before := len(c.Events(id))
			assert.Equal(t, "through", c.succeed(id, c.script("status 500 1", "say through")).Text)
			retried := c.Events(id)[before:]
			assert.True(t, c.plain() || len(retried.OfType(event.TypeNotice)) > 0, "a retry is a notice")
			assert.Len(t, retried.OfType(event.TypeResult), 1, "and the turn ends once")
		}

		failed := c.Ask(id, c.script("status 400"))
		require.Equal(t, event.StatusError, failed.Status)
		assert.Equal(t, event.CodeModelError, failed.Error.Code)
		assert.NotEmpty(t, failed.Error.Message)
		assert.Equal(t, "recovered", c.succeed(id, c.script("say recovered")).Text)
	})
}

func checkImageAndMenu(t *testing.T, c *trial, id string) {
	t.Helper()
	reply := c.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{
		"text": "What is this?", "attachments": []testkit.JSON{{"name": "a.png", "media_type": "image/png", "data": onePixelPNG}},
	})
	if c.can.Images {
		assert.Equal(t, event.StatusOK, reply.Message().Result.Status)
		assert.NotEmpty(t, c.model.LastRequest(t).Last(mockmodel.RoleImage))
	} else {
		reply.Problem(http.StatusUnprocessableEntity)
	}
	if c.can.SlashCommands {
		assert.NotEmpty(t, c.Get("/blocks/"+id+"/menu").Field("commands").Array())
	}
}

func TestConformanceSteerAndCancel(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		id := c.NewBlock(nil)

		first, _ := c.startCommand(id, "until [ -e go-on ]; do sleep 0.05; done", "say unsteered")
		steer := c.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "Turn left. " + c.script("say steered"), "mode": "steer"})
		if c.can.Steer {
			second := steer.Message().ID
			c.WaitEvent(id, event.TypeUser, "Turn left.")
			testkit.WriteFile(t, c.file("go-on"), "")
			assert.Equal(t, "steered", c.WaitResult(id, second).Text)
		} else {
			assert.Contains(t, steer.Problem(http.StatusUnprocessableEntity).Detail, "steer")
			testkit.WriteFile(t, c.file("go-on"), "")
		}
		assert.Equal(t, event.StatusOK, c.WaitResult(id, first).Status)
		pid := c.WaitSettled(id).PID()

		message, command := c.startCommand(id, "exec sleep 600")
		assert.Equal(t, "idle", c.Control(id, "cancel").State)
		assert.Equal(t, event.StatusCancelled, c.WaitResult(id, message).Status)
		testkit.WaitGone(t, command)

		message = c.Send(id, c.script("sh touch unanswered"))
		c.WaitRequest(id)
		assert.Empty(t, c.Control(id, "cancel").Requests)
		assert.Equal(t, event.StatusCancelled, c.WaitResult(id, message).Status)
		assert.NoFileExists(t, c.file("unanswered"))

		socket := c.Dial("block_id=" + id)
		c.Send(id, "The word is walnut. "+c.script("slow 5ms "+counting, "hang"))
		socket.Until("unfinished text", func(f testkit.Frame) bool { return f.Type == "delta" && f.Text != "" })
		c.Control(id, "cancel")
		assert.Contains(t, c.past(id), "walnut", "a cancelled prompt is not forgotten")
		assert.Equal(t, pid, c.Block(id).PID(), "cancel keeps the process")

		c.Control(id, "stop")
		assert.NotContains(t, c.past(id), recordTag, "a steered or cancelled turn is not taken for a lost one")
	})
}

func TestConformanceResumeAfterTheServerIsKilled(t *testing.T) {
	forEachSubject(t, func(t *testing.T, c *trial) {
		id := c.NewBlock(testkit.JSON{"model": c.otherModel, "system_prompt": "Answer in verse.", "permission_mode": "accept_edits"})
		c.succeed(id, "The word is walnut. "+c.script("say noted"))
		_, command := c.startCommand(id, "exec sleep 600")
		before := c.Block(id)
		agentProcess := testkit.FindProcess(t, before.PID())

		c.Kill9()
		testkit.WaitGone(t, command, agentProcess)
		c.Start()
		cut := c.Block(id)
		assert.True(t, cut.Interrupted())
		assert.Equal(t, event.StatusInterrupted, cut.Result.Status)

		shown := c.past(id)
		assert.Equal(t, 1, strings.Count(shown, "walnut"))
		assert.Contains(t, shown, "Answer in verse.")
		if c.model != nil {
			assert.Contains(t, c.model.LastRequest(t).Model, filepath.Base(c.otherModel))
		}
		after := c.Block(id)
		assert.Equal(t, before.SessionID(), after.SessionID())
		assert.False(t, after.Interrupted() || after.ResumeFailed())

		c.succeed(id, c.script("write "+c.file("unasked.txt")+" hello"))
		assert.FileExists(t, c.file("unasked.txt"), "the permission mode holds after a resume")
		events := c.Events(id)
		assert.Equal(t, []event.Outcome{event.DividerInterrupted}, events.Outcomes(event.TypeDivider))
		assert.NotContains(t, events.Texts(event.TypeText)[1:], "noted", "the past is not stored again")
		results := events.OfType(event.TypeResult)
		assert.Equal(t, results[0].Usage.Tokens(), results[2].Usage.Tokens(), "nor counted again")
	})
}

func TestConformanceStaleSessionID(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		const stale = "01900000-0000-7000-8000-00000000dead"
		if !c.plain() {
			c.Post("/blocks", testkit.JSON{"session_id": "../x"}).Problem(http.StatusUnprocessableEntity)
		}
		id := c.NewBlock(testkit.JSON{"session_id": stale})

		assert.Equal(t, "noted", c.succeed(id, "The word is walnut. "+c.script("say noted")).Text)
		fresh := c.Block(id)
		assert.True(t, fresh.ResumeFailed())
		assert.NotContains(t, []string{"", stale}, fresh.SessionID())
		events := c.Events(id)
		assert.Equal(t, []event.Outcome{event.DividerFresh}, events.Outcomes(event.TypeDivider))
		assert.Len(t, events.OfType(event.TypeUser), 1)
		assert.Len(t, events.OfType(event.TypeResult), 1)
		c.checkUsage(fresh, 1)
	})
}

func TestConformancePermissionModes(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		id := c.NewBlock(nil)
		outside := filepath.Join(c.Mkdir(t, "elsewhere"), "outside.txt")
		// asked plays an action in a mode, refusing any request, and reports whether there was one.
		asked := func(action string) (asked bool) {
			message := c.Send(id, c.script(action, "say over"))
			for _, request := range c.Get("/blocks/" + id + "?wait=true").Block().Requests {
				c.Answer(id, request.RequestID, "deny")
				asked = true
			}
			assert.Equal(t, event.StatusOK, c.WaitResult(id, message).Status)
			return asked
		}
		enter := func(mode agent.Mode) bool {
			reply := c.Patch("/blocks/"+id, testkit.JSON{"permission_mode": mode})
			if !slices.Contains(c.can.PermissionModes, mode) {
				assert.Contains(t, reply.Problem(http.StatusUnprocessableEntity).Detail, "permission_mode: ")
				return false
			}
			reply.Expect(http.StatusOK)
			return true
		}

		if enter(agent.ModePlan) {
			asked("write " + c.file("planned.txt") + " no")
			asked("sh sh -c 'echo no > planned.txt'")
			assert.NoFileExists(t, c.file("planned.txt"))
		}
		if enter(agent.ModeAcceptEdits) {
			assert.False(t, asked("write "+c.file("edited.txt")+" yes"))
			assert.FileExists(t, c.file("edited.txt"))
			assert.True(t, asked("sh sh -c 'echo no > ran.txt'"))
			assert.NoFileExists(t, c.file("ran.txt"))
			require.NoError(t, os.MkdirAll(c.file(".pi"), 0o700))
			assert.True(t, asked("write "+c.file(".pi/settings.json")+" no"), "it would configure an agent")
			asked("write " + outside + " no")
			assert.NoFileExists(t, outside)
			if !c.plain() { // its paths are taken as it reports them
				require.NoError(t, os.Symlink(filepath.Dir(outside), c.file("link")))
				asked("write " + c.file("link/outside.txt") + " no")
				assert.NoFileExists(t, outside)
			}
		}
		if enter(agent.ModeBypass) {
			assert.False(t, asked("sh sh -c 'echo yes > "+outside+"'"))
			assert.FileExists(t, outside)
		}
		require.True(t, enter(agent.ModeDefault))
		assert.True(t, asked("write "+c.file("default.txt")+" no"))
		assert.NoFileExists(t, c.file("default.txt"))
	})
}

// Plan mode is the hardest case: a CLI may refuse there, without asking, any tool that it does not know.
func TestConformanceLeadsSubagentsUnasked(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		require.True(t, c.can.MCP)
		mode := agent.ModePlan
		if c.plain() {
			mode = agent.ModeDefault
		}
		id := c.NewBlock(testkit.JSON{"subagents": true, "permission_mode": mode})
		c.succeed(id, c.script(`call subagents {"tasks":[{"agent":"demo","prompt":"say pecan"}]}`, "say started"))
		assert.False(t, c.WaitEvent(id, event.TypeToolResult, "").IsError)
		c.WaitEvent(id, event.TypeUser, "pecan")
		assert.Equal(t, event.StatusOK, c.WaitSettled(id).Result.Status)
		assert.Empty(t, c.Events(id).OfType(event.TypeRequest))
		if c.model == nil {
			return
		}
		for _, offered := range c.model.LastRequest(t).Tools {
			if _, name, ours := strings.Cut(offered, agent.ToolServer); ours {
				assert.Contains(t, agent.ToolNames(), strings.TrimLeft(name, "_."))
			}
		}
	})
}
