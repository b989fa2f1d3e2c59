package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestConformanceEffortFilesAndAStricterMode(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		settings := testkit.JSON{"cwd": c.Work, "permission_mode": "accept_edits"}
		if c.can.Effort {
			settings["effort"], settings["model"] = "high", map[string]string{"pi": "thinker", "opencode": "mock/thinker"}[c.name]
		}
		id := c.NewBlock(settings)
		c.Patch("/blocks/"+id, testkit.JSON{"effort": "heroic"}).Problem(http.StatusUnprocessableEntity)

		checkAttachedFile(t, c, id)
		checkEffort(t, c, id)
		checkStricterMode(t, c, id)
	})
}

func checkAttachedFile(t *testing.T, c *trial, id string) {
	t.Helper()
	result := c.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{
		"text": "What failed?", "attachments": []testkit.JSON{{"name": "build.log", "media_type": "text/plain", "data": []byte("walnut\n")}},
	}).Message().Result
	require.Equal(t, event.StatusOK, result.Status, "%s", event.JSON(result))
	assert.Empty(t, filesBelow(t, c.Work))
	if c.model == nil {
		return
	}
	path := regexp.MustCompile(`/[\w/.-]+/build\.log`).FindString(string(c.model.LastRequest(t).Body))
	require.NotEmpty(t, path)
	read := map[string]string{
		"claude": `call Read {"file_path":"` + path + `"}`, "codex": "sh cat " + path, "pi": `call read {"path":"` + path + `"}`,
		"gemini": `call read_file {"file_path":"` + path + `"}`, "opencode": `call read {"filePath":"` + path + `"}`,
	}
	c.succeed(id, c.script(read[c.name]))
	assert.Contains(t, c.model.LastRequest(t).Last(mockmodel.RoleToolResult), "walnut")
}

func checkEffort(t *testing.T, c *trial, id string) {
	t.Helper()
	if !c.can.Effort || c.model == nil {
		return
	}
	sent := func() gjson.Result {
		return gjson.GetBytes(c.model.LastRequest(t).Body, "[reasoning.effort,output_config.effort,thinking.budget_tokens].0")
	}
	high := sent()
	c.Patch("/blocks/"+id, testkit.JSON{"effort": "low"}).Expect(http.StatusOK)
	c.succeed(id, c.script("say quickly"))
	if high.Type == gjson.Number {
		assert.Less(t, sent().Int(), high.Int())
	} else {
		assert.Equal(t, []string{"high", "low"}, []string{high.Str, sent().Str})
	}
}

// checkStricterMode chooses the strictest mode while the model streams. The turn may go on, ask, or be cut.
func checkStricterMode(t *testing.T, c *trial, id string) {
	t.Helper()
	mode := agent.ModeDefault
	if slices.Contains(c.can.PermissionModes, agent.ModePlan) {
		mode = agent.ModePlan
	}
	message := c.Send(id, c.script("write "+c.file("before")+" x", "say thinking", "gate chosen", "write "+c.file("after")+" x"))
	if c.model != nil {
		c.model.AwaitGate(t, "chosen")
	} else {
		c.WaitEvent(id, event.TypeText, "thinking")
	}
	c.Patch("/blocks/"+id, testkit.JSON{"permission_mode": mode}).Expect(http.StatusOK)
	c.open("chosen")
	if c.WaitBlock(id, "a request or the turn's end", func(b testkit.Block) bool { return b.State != "running" }).State == "needs_input" {
		c.Answer(id, c.WaitRequest(id).RequestID, "deny")
	}
	assert.Equal(t, c.can.LiveMode, c.WaitResult(id, message).Status == event.StatusOK)
	assert.FileExists(t, c.file("before"))
	assert.NoFileExists(t, c.file("after"))
	c.succeed(id, c.script("say still here"))
}
