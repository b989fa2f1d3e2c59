// Package permit says what needs no approval, for drivers that enforce the
// permission modes themselves. Its patterns mean the same to Go and to
// JavaScript, so that an extension inside a CLI can apply them too.
package permit

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
)

const (
	// word is a shell word in which nothing expands. It is quoted whole or not
	// at all, so that quotes cannot hide an option from the veto.
	word    = `(?:[\w.,:=+@%/-]+|'[^'\n]*'|"[^"$\x60\\!\n]*")`
	words   = `(?: +` + word + `)*`
	reader  = `(?:(?:cat|head|tail|wc|nl|ls|pwd|echo|grep|rg|git (?:status|diff|log|show))` + words + `|` + sedPage + `)`
	sedPage = `sed -n '?\d+(?:,\d+)?p'?(?: +\w[\w./-]*)*`
	reading = `^` + reader + `(?: *(?:\||&&|;) *` + reader + `)*$`
	// veto finds a path that may lie outside the working directory, or an
	// option with which one of the readers writes a file or runs a program.
	veto = `\.\.|(?:[\s'"=]|\s-\w+)[/~]|--(?:pre|hostname|ou|ext|textconv)`
	// agentDirs are where agents find a project's configuration, less their dots.
	agentDirs = `claude|codex|pi|agents|gemini`
	// guarded finds what configures git or an agent: editing it is as good as running a command.
	guarded = `(?:^|/)\.(?:git|` + agentDirs + `|mcp\.json)(?:/|$)`
)

// AgentDirs returns the directories that configure an agent, without their leading dots.
func AgentDirs() []string { return strings.Split(agentDirs, "|") }

// Policy holds patterns for what may be done unasked. An empty one matches nothing.
type Policy struct {
	// Reading matches a shell command that only reads the working directory, unless Veto matches too.
	Reading string `json:"reading"`
	Veto    string `json:"veto"`
	// Commands matches a shell command that was allowed.
	Commands string `json:"commands"`
	// Tools matches the name, in lower case, of a tool that was allowed.
	Tools string `json:"tools"`
	// Edits allows changes to the files in the working directory whose relative path, in lower case, is not Guarded.
	Edits   bool   `json:"edits"`
	Guarded string `json:"guarded"`
	// Attachments, unless empty, is a directory whose files may be read, and are never among the Edits.
	Attachments string `json:"attachments"`
}

// New returns the policy of a mode that asks. Allowed tools are written as for
// Claude Code: Edit, Bash, Bash(make test), Bash(git log:*), mcp__server or mcp__server__tool.
func New(mode agent.Mode, allowedTools []string) (Policy, error) {
	var commands, tools []string
	edits := mode == agent.ModeAcceptEdits
	for _, entry := range allowedTools {
		name, scope, scoped := strings.Cut(strings.TrimSpace(entry), "(")
		scope, closed := strings.CutSuffix(scope, ")")
		name = strings.ToLower(name)
		shell := name == "bash" || name == "shell"
		switch {
		case shell && (!scoped || closed && scope == "*"):
			commands = append(commands, `[\s\S]*`)
		case shell && closed && !strings.Contains(strings.TrimSuffix(scope, "*"), "*"):
			commands = append(commands, commandPattern(scope))
		case scoped:
			return Policy{}, fault.Field("allowed_tools", "this agent cannot enforce %q: only Bash takes a pattern, with a wildcard only at its end", entry)
		case slices.Contains([]string{"edit", "write", "apply_patch"}, name):
			edits = true
		default:
			tools = append(tools, toolPattern(name))
		}
	}
	policy := Policy{Reading: reading, Veto: veto, Guarded: guarded}
	if mode != agent.ModePlan {
		policy.Commands, policy.Tools, policy.Edits = anyOf(commands), anyOf(tools), edits
	}
	return policy, nil
}

// commandPattern lets a trailing wildcard stand for more arguments, and never for another command.
func commandPattern(scope string) string {
	for _, wildcard := range []string{":*", " *"} {
		if prefix, found := strings.CutSuffix(scope, wildcard); found {
			return regexp.QuoteMeta(prefix) + words
		}
	}
	if prefix, found := strings.CutSuffix(scope, "*"); found {
		return regexp.QuoteMeta(prefix) + word + "?" + words
	}
	return regexp.QuoteMeta(scope)
}

func toolPattern(name string) string {
	name = strings.TrimSuffix(name, "__*")
	pattern := strings.ReplaceAll(regexp.QuoteMeta(name), "-", "[-_]") // some CLIs have no dashes in names
	if server, isMCP := strings.CutPrefix(name, "mcp__"); isMCP && !strings.Contains(server, "__") {
		return pattern + "__.+"
	}
	return pattern
}

func anyOf(patterns []string) string {
	if len(patterns) == 0 {
		return ""
	}
	return "^(?:" + strings.Join(patterns, "|") + ")$"
}

// OnlyReads reports whether a shell command is known to do nothing but read the directory that it runs in, or attachments.
func (p Policy) OnlyReads(command string) bool {
	if p.Attachments != "" {
		for _, opening := range []string{" ", " '", ` "`} {
			command = strings.ReplaceAll(command, opening+p.Attachments+"/", opening+"attached/")
		}
	}
	return matches(p.Reading, command) && !matches(p.Veto, command)
}

// Attached reports whether an absolute path, by its name, is among the attachments.
func (p Policy) Attached(file string) bool {
	return p.Attachments != "" && strings.HasPrefix(path.Clean(file)+"/", p.Attachments+"/")
}

// AllowsCommand reports whether a shell command is among the allowed tools.
func (p Policy) AllowsCommand(command string) bool { return matches(p.Commands, command) }

// AllowsTool reports whether a tool is among the allowed tools.
func (p Policy) AllowsTool(name string) bool { return matches(p.Tools, strings.ToLower(name)) }

// Editable reports whether an absolute path, by its name, is an ordinary file of
// the working directory. The caller must see that no symbolic link leads it elsewhere.
func (p Policy) Editable(cwd, file string) bool {
	relative, inside := strings.CutPrefix(file, strings.TrimSuffix(cwd, "/")+"/")
	return inside && path.Clean(file) == file && !p.Attached(file) && !matches(p.Guarded, strings.ToLower(relative))
}

// Steps returns the files, and their directories below cwd: all at which a symbolic link could lead them elsewhere.
func Steps(cwd string, files []string) (steps []string) {
	for _, file := range files {
		for ; len(file) > max(len(cwd), 1); file = path.Dir(file) {
			steps = append(steps, file)
		}
	}
	return steps
}

func matches(pattern, text string) bool {
	matched, _ := regexp.MatchString(pattern, text) // one that does not compile matches nothing
	return matched && pattern != ""
}
