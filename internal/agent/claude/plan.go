package claude

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
)

const (
	listRequest = "list_permission_rules"
	// settingsRequest is only for an older CLI, which cannot list its rules. The answer may hold secrets, and only the rules are kept.
	settingsRequest = "get_settings"
)

// ownRules are the commands that the user's own settings allow, which the CLI would run even in plan mode.
// There each rule is repeated as one to ask, which takes precedence. A rule to ask about
// every command would also catch those that the CLI knows only to read.
type ownRules struct {
	Awaited   bool     `json:"Awaited,omitempty"` // the CLI has yet to list them
	Commands  []string `json:"Commands,omitempty"`
	Suspended bool     `json:"Suspended,omitempty"`
	// Asks says that the user wants to be asked about some commands or reads, so that Belay may approve none.
	Asks bool `json:"Asks,omitempty"`
}

// listRules asks for the user's rules, if the process can ever be in plan mode.
func (p *protocol) listRules(out agent.Sink) {
	if !p.OneShot || p.Settings.PermissionMode == agent.ModePlan {
		p.OwnRules.Awaited = true
		requestAbout(out, "own", object{"subtype": listRequest})
	}
}

// awaitsRules reports whether a message must wait, or else its turn could run a command in plan mode.
func (p *protocol) awaitsRules() bool {
	return p.OwnRules.Awaited && p.Settings.PermissionMode == agent.ModePlan
}

// learnRules takes the user's rules to allow, and those that an approval of Belay's must not override.
func (p *protocol) learnRules(out agent.Sink, allow, guards gjson.Result) {
	p.OwnRules.Awaited = false
	for _, rule := range allow.Array() {
		tool, pattern, _ := strings.Cut(strings.TrimSuffix(rule.Str, ")"), "(")
		command := strings.TrimSuffix(strings.TrimSuffix(pattern, ":*"), " *")
		if kindOf(tool) == event.ToolCommand && !onlyReads(command) {
			p.OwnRules.Commands = append(p.OwnRules.Commands, strings.Clone(rule.Str))
		}
	}
	p.OwnRules.Asks = slices.ContainsFunc(guards.Array(), func(rule gjson.Result) bool {
		tool, _, _ := strings.Cut(rule.Str, "(")
		return kindOf(tool) == event.ToolCommand || kindOf(tool) == event.ToolRead
	})
	p.fitRulesToMode(out)
	if p.Version != nil && p.Overflow == nil {
		p.sendUnsent(out)
	}
}

func onlyReads(command string) bool {
	policy, err := permit.New(agent.ModePlan, nil)
	return err == nil && policy.OnlyReads(command)
}

// fitRulesToMode suspends the user's rules in plan mode, and restores them in any other.
func (p *protocol) fitRulesToMode(out agent.Sink) {
	suspend := p.Settings.PermissionMode == agent.ModePlan && len(p.OwnRules.Commands) > 0
	if suspend == p.OwnRules.Suspended {
		return
	}
	p.OwnRules.Suspended = suspend
	ask := []string{}
	if suspend {
		ask = p.OwnRules.Commands
	}
	// This replaces the last such request, and adds to what --settings gave.
	p.request(out, object{"subtype": "apply_flag_settings", "settings": object{"permissions": object{"ask": ask}}})
}

// readsUnderSuspendedRule reports whether a command that only reads may be asked about just because of fitRulesToMode.
func (p *protocol) readsUnderSuspendedRule(asked gjson.Result) bool {
	reason := asked.Get("decision_reason_type").Str
	byRule := reason == "rule" || reason == "subcommandResults"
	return p.OwnRules.Suspended && !p.OwnRules.Asks && byRule && asked.Get("tool_name").Str == "Bash" && onlyReads(asked.Get("input.command").Str)
}
