package agent_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/agent/claude"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
)

func TestEveryAgentWordsARuleAlike(t *testing.T) {
	want := []string{"Run make test", "Edit the project's ordinary files", "Edit /etc/hosts", "Use docs: find"}
	launch := agent.Launch{Cwd: "/project"}

	claudeCode := agenttest.Start(t, claude.Driver{}, launch)
	for _, call := range []string{
		`"Bash","input":{"command":"make test"}`, `"Edit","input":{"file_path":"/project/a"}`, `"Edit","input":{"file_path":"/etc/hosts"}`, `"mcp__docs__find"`,
	} {
		claudeCode.Stdout(`{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":` + call + `}}`)
	}

	piAgent := agenttest.Start(t, pi.Driver{}, launch)
	piAgent.Send(agent.Message{ID: "m", Text: "hello"})
	for _, call := range []string{
		`"bash","rule":"command make test"`, `"write","rule":"edits"`, `"edit","rule":"edit /etc/hosts"`, `"mcp__docs__find","rule":"tool mcp__docs__find"`,
	} {
		piAgent.Stdout(`{"type":"extension_ui_request","id":"r","method":"input","title":"belay:permission","placeholder":` + string(event.JSON(`{"tool":`+call+`}`)) + `}`)
	}

	gemini := agenttest.Start(t, acp.Gemini(), launch)
	gemini.Send(agent.Message{ID: "m", Text: "hello"})
	gemini.Stdout(`{"id":1,"result":{"protocolVersion":1}}`, `{"id":2,"result":{"sessionId":"s"}}`)
	for _, call := range []string{
		`"run_shell_command__1","kind":"execute","title":"make test"`, `"replace__2","kind":"edit","locations":[{"path":"/project/a"}]`,
		`"replace__3","kind":"edit","locations":[{"path":"/etc/hosts"}]`, `"4","title":"find","_meta":{"gemini-cli":{"mcp":{"server_name":"docs","tool_name":"find"}}}`,
	} {
		gemini.Stdout(`{"id":"r","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":` + call + `}}}`)
	}

	for name, d := range map[string]*agenttest.Dialogue{"claude": claudeCode, "pi": piAgent, "gemini": gemini} {
		var covered []string
		for _, request := range d.Requests {
			covered = append(covered, request.Covers)
		}
		assert.Equal(t, want, covered, name)
	}
}
