package mockmodel

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// Role says where a part of a conversation came from.
type Role string

// The roles.
const (
	RoleUser       Role = "user"
	roleContext    Role = "context" // added by the CLI; it counts as a user's only if it holds a script
	RoleAssistant  Role = "assistant"
	RoleImage      Role = "image"     // Text is the media type
	RoleDocument   Role = "document"  // Text is the media type
	RoleToolCall   Role = "tool_call" // Text is the name, a space and the input
	RoleToolResult Role = "tool_result"
)

// Part is one piece of a conversation.
type Part struct {
	Role Role   `json:"role"`
	Text string `json:"text"`
}

// Request is one call of the model, in terms that are the same for every API.
type Request struct {
	Path   string          `json:"path"`
	Header http.Header     `json:"header"`
	Body   json.RawMessage `json:"body"`

	Model  string   `json:"model"`
	System string   `json:"system"`
	Tools  []string `json:"tools"`
	Parts  []Part   `json:"parts"`
}

// Count returns how often text occurs in the conversation.
func (r Request) Count(text string) int {
	n := 0
	for _, part := range r.Parts {
		n += strings.Count(part.Text, text)
	}
	return n
}

// Contains reports whether text occurs in the conversation.
func (r Request) Contains(text string) bool { return r.Count(text) > 0 }

// Last returns the text of the newest part with the role.
func (r Request) Last(role Role) string {
	for _, part := range slices.Backward(r.Parts) {
		if part.Role == role {
			return part.Text
		}
	}
	return ""
}

// Prompt returns the newest user text.
func (r Request) Prompt() string { return r.Last(RoleUser) }

// tool returns the offered tool that a script means by name, or else name itself.
func (r Request) tool(name string) string {
	found := name
	for _, offered := range r.Tools {
		if offered == name {
			return name
		}
		if strings.HasSuffix(offered, name) {
			found = offered
		}
	}
	return found
}
