package wire

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Tool says what one of a CLI's tools does, and which fields of its input may hold a call's subject.
type Tool struct {
	Kind   event.ToolKind
	Fields string // separated by spaces, the best first
}

// Tools are a CLI's own, by name.
type Tools map[string]Tool

// Describe returns the kind and the subject of a call. Any other tool's subject goes by the usual names of fields.
func (tools Tools) Describe(name string, input []byte) (event.ToolKind, string) {
	tool, known := tools[name]
	if !known {
		tool = Tool{event.ToolOther, "command path file_path url query name description prompt"}
	}
	if tool.Kind == event.ToolPlan {
		return tool.Kind, PlanSubject(gjson.ParseBytes(input))
	}
	for field := range strings.FieldsSeq(tool.Fields) {
		if subject := gjson.GetBytes(input, field).Str; subject != "" {
			return tool.Kind, agent.Subject(subject)
		}
	}
	return tool.Kind, ""
}

// Todos reads an agent's list of steps, each with a status and its text.
func Todos(steps gjson.Result, textField string) []event.Todo {
	todos := []event.Todo{}
	for _, step := range steps.Array() {
		todo := event.Todo{Text: strings.Clone(step.Get(textField).Str), Status: event.TodoPending}
		switch step.Get("status").Str {
		case "completed":
			todo.Status = event.TodoCompleted
		case "in_progress", "inProgress":
			todo.Status = event.TodoInProgress
		}
		todos = append(todos, todo)
	}
	return todos
}
