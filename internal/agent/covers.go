package agent

import (
	"strings"

	"github.com/belay/belay/internal/event"
)

// maxSubject bounds the subject of a tool call.
const maxSubject = 4 << 10

// Subject returns as much of a text as a tool call's subject may hold. It shares no memory with the text.
func Subject(text string) string { return strings.Clone(event.Clip(text, maxSubject)) }

// Covering words a rule alike for every agent. It allows the calls of a kind that have
// this subject or, given none, all of them. Only a tool of no known kind goes by its name.
func Covering(kind event.ToolKind, tool, subject string) string {
	if name, isMCP := strings.CutPrefix(tool, "mcp__"); isMCP {
		tool = strings.Replace(name, "__", ": ", 1)
	}
	one, all := "Use "+tool+" with", "Use "+tool
	switch kind { //nolint:exhaustive // the others go by their tool
	case event.ToolCommand:
		one, all = "Run", "Run any command"
	case event.ToolRead:
		one, all = "Read", "Read any file"
	case event.ToolEdit:
		one, all = "Edit", "Edit the project's ordinary files"
	case event.ToolSearch:
		one, all = "Search", "Search for anything"
	case event.ToolFetch:
		one, all = "Fetch", "Fetch anything"
	}
	if subject == "" {
		return all
	}
	return Subject(one + " " + subject)
}
