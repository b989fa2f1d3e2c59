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
	pkg     string // on npm
	// minVersion is the first version after those that are known to fail, as is noted beside each.
	minVersion string
	// testedVersion is the newest that the tests run.
	testedVersion string
	// models is nil where the CLI cannot list them without beginning a conversation.
	models func(context.Context, probe) (Offering, error)
	// login is nil where there is no way to tell.
	login func(context.Context, probe) Login
}

// families returns every driver, in order of preference.
func families() []family {
	return []family{
		{
			name: "claude", driver: claude.Driver{}, command: "claude", pkg: "@anthropic-ai/claude-code", login: claudeLogin, models: claudeModels,
			testedVersion: "2.1.358", minVersion: "2.1.88", // 2.1.87 exits with "unknown option '--include-hook-events'"
		},
		{
			name: "codex", driver: codex.Driver{}, command: "codex", pkg: "@openai/codex", login: codexLogin, models: codexModels,
			testedVersion: "0.177.3", minVersion: "0.58.0", // 0.55.0 has no thread/start, and 0.57.0 was seen to fail
		},
		{
			name: "pi", driver: pi.Driver{}, command: "pi", pkg: "@earendil-works/pi-coding-agent", login: piLogin, models: piModels,
			testedVersion: "1.10.0", minVersion: "0.80.4", // 0.80.3 has no agent_settled: its turn ends empty, before the answer, and the block stays running
		},
		{
			name: "gemini", driver: acp.Gemini(), command: "gemini", pkg: "@google/gemini-cli", login: geminiLogin,
			testedVersion: "0.72.0", minVersion: "0.39.1", // 0.39.0 exits with "Unknown arguments: skip-trust"
		},
		{name: "acp", driver: acp.Driver{}},
		{name: demoName, driver: demo.Driver{}, command: proc.Self, args: []string{demo.Subcommand}, login: needsNoLogin, models: demoModels},
	}
}

func (f family) installHint() string {
	if f.pkg == "" {
		return ""
	}
	return "Install it with: npm install -g " + f.pkg
}

// enclosingMarkers returns the variables by which a CLI tells its commands that
// they run inside it. If Belay was started from such a command, its agents must
// not take themselves for part of that session.
func enclosingMarkers() []string {
	return slices.Concat(claude.EnclosingMarkers(), codex.EnclosingMarkers(), pi.EnclosingMarkers(),
		[]string{"AI_AGENT", "GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NESTED_SESSION"})
}
