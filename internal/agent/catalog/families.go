package catalog

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/claude"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/proc"
)

const demoName = "demo"

// family is a driver as a profile names it. One with a command is also a built-in agent.
type family struct {
	name    string
	driver  agent.Driver
	command string
	args    []string
	hint    string
	// login is nil where there is no way to tell.
	login func(context.Context, probe) Login
}

// families returns every driver, in order of preference.
func families() []family {
	return []family{
		{name: "claude", driver: claude.Driver{}, command: "claude", hint: npmHint("@anthropic-ai/claude-code"), login: claudeLogin},
		{name: "codex", driver: codex.Driver{}, command: "codex", hint: npmHint("@openai/codex"), login: codexLogin},
		{name: "pi", driver: pi.Driver{}, command: "pi", hint: npmHint("@earendil-works/pi-coding-agent"), login: piLogin},
		{name: "gemini", driver: acp.Gemini(), command: "gemini", hint: npmHint("@google/gemini-cli"), login: geminiLogin},
		{name: "acp", driver: acp.Driver{}},
		{name: demoName, driver: demo.Driver{}, command: proc.Self, args: []string{demo.Subcommand}, login: needsNoLogin},
	}
}

func npmHint(name string) string { return "Install it with: npm install -g " + name }

// enclosingMarkers returns the variables by which a CLI tells its commands that
// they run inside it. If Belay was started from such a command, its agents must
// not take themselves for part of that session.
func enclosingMarkers() []string {
	return slices.Concat(claude.EnclosingMarkers(), codex.EnclosingMarkers(), pi.EnclosingMarkers(),
		[]string{"AI_AGENT", "GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_SESSION"})
}
