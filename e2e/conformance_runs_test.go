package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestConformanceRun(t *testing.T) {
	forEachSubject(t, func(t *testing.T, c *trial) {
		require.True(t, c.can.AllowedTools)
		run := finishRun(c.Server, c.script("sh touch allowed", "sh touch denied", "say done"), testkit.JSON{
			"agent": c.name, "allowed_tools": []string{"Bash(touch allowed)"},
		})
		require.Equal(t, event.StatusOK, run.Result.Status, "%s", event.JSON(run.Result))
		assert.Equal(t, "done", run.Result.Text)
		assert.FileExists(t, c.file("allowed"))
		assert.NoFileExists(t, c.file("denied"))
		require.Len(t, run.Result.Denied, 1)
		assert.Contains(t, string(run.Result.Denied[0].Input), "touch denied")
		c.checkUsage(run, 1)
		c.WaitNoProcesses()

		failed := finishRun(c.Server, c.script("status 400"), testkit.JSON{"agent": c.name})
		require.Equal(t, event.StatusError, failed.Result.Status)
		assert.Equal(t, event.CodeModelError, failed.Result.Error.Code)

		for field, option := range map[string]struct {
			offered bool
			value   any
		}{"json_schema": {c.can.StructuredOutput, testkit.JSON{"type": "object"}}, "isolated": {c.can.Isolated, true}} {
			if !option.offered {
				refusal := c.Post("/runs", testkit.JSON{"agent": c.name, "prompt": "hi", field: option.value}).Problem(http.StatusUnprocessableEntity)
				assert.Contains(t, refusal.Detail, field)
			}
		}
	})
}

func TestConformanceRunTimesOut(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if c.plain() {
			return // Gemini CLI stands for its driver, and starts sooner
		}
		testkit.WriteFile(t, c.file("command.sh"), "trap '' TERM HUP; touch started; exec sleep 600\n")
		// The timeout counts from the spawn, so it grows until it outlasts the agent's start on this machine.
		for _, timeout := range []string{"2s", "6s", "20s", "60s"} {
			run := finishRun(c.Server, c.script("say So far.", "sh sh command.sh"), testkit.JSON{
				"agent": c.name, "timeout": timeout, "allowed_tools": []string{"Bash"},
			})
			require.Equal(t, event.StatusTimeout, run.Result.Status)
			assert.Empty(t, c.Processes())
			if _, started := filesBelow(t, c.Work)[c.file("started")]; started {
				assert.Contains(t, c.Events(run.ID).Texts(event.TypeText), "So far.")
				if c.name != "gemini" { // which keeps a file there for each command that is running
					assert.Empty(t, filesBelow(t, c.Env["TMPDIR"]))
				}
				return
			}
		}
		t.Error("the command never started")
	})
}
