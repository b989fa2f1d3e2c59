package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

const (
	maxTodos    = 200
	maxTodoText = 500
)

// todo is an entry of the CLI's checklist, which its tools change one by one, and which a resume keeps.
type todo struct {
	ID string `json:"ID,omitempty"`
	event.Todo
}

func newTodo(id, text, status string) todo {
	if status != event.TodoInProgress && status != event.TodoCompleted {
		status = event.TodoPending
	}
	return todo{strings.Clone(id), event.Todo{Text: event.Headline(text, maxTodoText), Status: strings.Clone(status)}}
}

// changeTodos follows a call of a checklist tool that has succeeded.
func (p *protocol) changeTodos(out agent.Sink, tool string, input, result gjson.Result) {
	todos := p.Memo.Todos
	switch tool {
	case "TodoWrite":
		todos = nil
		for _, entry := range input.Get("todos").Array() {
			todos = append(todos, newTodo("", entry.Get("content").Str, entry.Get("status").Str))
		}
	case "TaskList":
		todos = nil
		for _, entry := range result.Get("tasks").Array() {
			todos = append(todos, newTodo(entry.Get("id").Str, entry.Get("subject").Str, entry.Get("status").Str))
		}
	case "TaskCreate":
		if !slices.ContainsFunc(todos, func(t todo) bool { return t.Status != event.TodoCompleted }) {
			todos = nil // as in a terminal, a finished list gives way to the next
		}
		todos = append(todos, newTodo(result.Get("task.id").Str, result.Get("task.subject").Str, event.TodoPending))
	case "TaskUpdate":
		i := slices.IndexFunc(todos, func(t todo) bool { return t.ID == input.Get("taskId").String() })
		switch status := input.Get("status").Str; {
		case i < 0, result.Get("success").Type == gjson.False:
			return
		case status == "deleted":
			todos = slices.Delete(todos, i, i+1)
		default:
			todos[i] = newTodo(todos[i].ID, cmp.Or(input.Get("subject").Str, todos[i].Text), cmp.Or(status, todos[i].Status))
		}
	}
	p.setTodos(out, todos[:min(len(todos), maxTodos)])
}

func (p *protocol) setTodos(out agent.Sink, todos []todo) {
	p.Memo.Todos = todos
	p.remember(out)
	shown := make([]event.Todo, len(todos))
	for i, t := range todos {
		shown[i] = t.Todo
	}
	out.Todos(shown)
}
