package engine

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/runspec"
)

// Tools are what a session may use beyond its agent's own. In a patch, each replaces the last whole.
type Tools struct {
	AllowedTools []string                   `json:"allowed_tools,omitzero" required:"false" maxItems:"1000" doc:"Tools that need no approval."`
	MCPServers   map[string]agent.MCPServer `json:"mcp_servers,omitzero" required:"false" maxProperties:"100" doc:"Only their names are shown again."`
}

func (t Tools) check() error {
	return runspec.Spec{AllowedTools: t.AllowedTools, MCPServers: t.MCPServers}.CheckOptions()
}

func (t Tools) give(b *blocks.Block) {
	if t.AllowedTools != nil {
		b.AllowedTools = t.AllowedTools
	}
	if t.MCPServers != nil {
		b.SetMCPServers(t.MCPServers)
	}
}
