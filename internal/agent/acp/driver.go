// Package acp drives any agent that speaks version 1 of the Agent Client
// Protocol (https://agentclientprotocol.com). What one agent does its own way
// is a dialect; Gemini CLI's is in the gemini files.
package acp

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/fault"
)

// Driver is an agent.Driver. Its zero value assumes nothing beyond the protocol.
type Driver struct {
	newDialect func() dialect
}

func (d Driver) dialect() dialect {
	if d.newDialect == nil {
		return new(standard)
	}
	return d.newDialect()
}

// Capabilities implements agent.Driver.
func (d Driver) Capabilities() agent.Capabilities { return d.dialect().capabilities() }

// CheckSessionID implements agent.Driver.
func (d Driver) CheckSessionID(id string) error { return d.dialect().checkSessionID(id) }

// Store implements agent.Driver.
func (d Driver) Store() agent.Store { return d.dialect().store() }

// Prepare implements agent.Driver.
func (d Driver) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	launch.PermissionMode = cmp.Or(launch.PermissionMode, agent.ModeDefault)
	if err := refuse(launch, d.Capabilities()); err != nil {
		return agent.Invocation{}, nil, err
	}
	p := &protocol{launch: launch, Dialect: d.dialect(), Settings: launch.Settings}
	if launch.SessionID != "" {
		_ = json.Unmarshal(launch.Memo, &p.Memo) // there may be none
	}
	return p.Dialect.invocation(p), p, nil
}

// refuse names the first setting that the agent could not honour.
func refuse(launch agent.Launch, can agent.Capabilities) error {
	switch {
	case !slices.Contains(can.PermissionModes, launch.PermissionMode):
		return fault.Field("permission_mode", "%s cannot be enforced: ACP has no standard way to stop an agent from changing things", launch.PermissionMode)
	case launch.Effort != "" && !can.Effort:
		return fault.Field("effort", "this agent's effort can be chosen only in its own settings")
	case launch.OnlyTools != nil:
		return fault.Field("tools", "ACP has no way to take tools from an agent")
	case len(launch.JSONSchema) > 0:
		return fault.Field("json_schema", "ACP has no structured output")
	case launch.Isolated:
		return fault.Field("isolated", "ACP has no way to leave out a project's hooks and MCP servers")
	}
	// The protocol names no levels. These are the usual ones, and configure sees whether the agent has the one chosen.
	if err := agent.CheckEffort(launch.Effort, []string{"none", "off", "minimal", "low", "medium", "high", "xhigh", "max"}); err != nil {
		return err
	}
	_, err := permit.New(launch.PermissionMode, launch.AllowedTools)
	return err
}
