package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

const maxPlanTitle = 200

// PlanSubject returns the subject of a call that proposes a plan, or changes a checklist or one of its steps.
func PlanSubject(input gjson.Result) string {
	for _, list := range []gjson.Result{input.Get("todos"), input.Get("plan")} {
		for _, textField := range []string{"content", "step", "description"} {
			if list.IsArray() && list.Get("0."+textField).Exists() {
				return Progress(Todos(list, textField))
			}
		}
	}
	if title := cmp.Or(input.Get("plan").Str, input.Get("subject").Str, input.Get("reason").Str); title != "" {
		return PlanTitle(title)
	}
	step, status := input.Get("taskId").String(), strings.ReplaceAll(input.Get("status").Str, "_", " ")
	if step == "" {
		return ""
	}
	return agent.Subject(strings.TrimSpace("Step " + step + " " + status))
}

// PlanTitle returns the first line of a plan in Markdown.
func PlanTitle(plan string) string {
	title, _, _ := strings.Cut(strings.TrimLeft(plan, "# \r\n"), "\n")
	return agent.Subject(event.Headline(title, maxPlanTitle))
}

// Progress says how much of a checklist is done, and which step is under way.
func Progress(todos []event.Todo) string {
	done, current := 0, ""
	for _, todo := range todos {
		if todo.Status == event.TodoCompleted {
			done++
		}
		if todo.Status == event.TodoInProgress && current == "" {
			current = ": " + todo.Text
		}
	}
	return agent.Subject(fmt.Sprintf("%d of %d done%s", done, len(todos), current))
}
