package claude

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
)

func TestAnOlderCLIsRulesAreSuspendedBeforeItGetsAMessageInPlanMode(t *testing.T) {
	const reading = `{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"Bash",` +
		`"input":{"command":"cat key"},"decision_reason_type":"rule"}}`
	for guard, behavior := range map[string]string{`"deny":["WebFetch"]`: "allow", `"deny":["Read(key)"]`: "deny", `"ask":["Bash(cat:*)"]`: "deny"} {
		d := agenttest.Start(t, Driver{}, agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModePlan}})
		d.Send(agent.Message{ID: "m", Text: "hello"})
		d.Stdout(`{"type":"control_response","response":{"subtype":"error","request_id":"list_permission_rules-own"}}`,
			`{"type":"control_response","response":{"subtype":"success","request_id":"get_binary_version-1","response":{"version":"2.1.204"}}}`)
		assert.Equal(t, "get_settings", lastWritten(d, "request.subtype").Str)

		d.Stdout(`{"type":"control_response","response":{"subtype":"success","request_id":"get_settings-own","response":{"effective":` +
			`{"env":{"KEY":"made-up"},"permissions":{"allow":["Bash","Bash(git log:*)","Edit"],` + guard + `}}}}}`)
		assert.Contains(t, d.Written[len(d.Written)-2], `"permissions":{"ask":["Bash"]}`)
		assert.Equal(t, "hello", lastWritten(d, "message.content").Str)
		assert.Empty(t, d.Unknown, "the settings would be stored")

		d.Stdout(reading)
		assert.Equal(t, behavior, lastWritten(d, "response.response.behavior").Str, guard)
	}
}
