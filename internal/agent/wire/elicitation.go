package wire

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Elicitation is what an MCP server asks of a person in the middle of a call:
// to fill in a form, to open a link, or only to agree.
type Elicitation struct {
	Server  string
	Message string
	URL     string
	Schema  gjson.Result // of the form: an object with flat properties
}

// field is one of a form's properties, and the question that stands for it.
type field struct {
	name, question string
	schema         gjson.Result
}

// option is a value that a field offers, and what a person sees of it.
type option struct {
	Label string `json:"label"`
	value any
}

// Request returns the card for it, on which each field of the form is a question.
func (e Elicitation) Request(id string) agent.Request {
	request := agent.Request{ID: id, Kind: event.RequestQuestion, Tool: "mcp__" + e.Server}
	var questions []map[string]any
	for _, f := range e.fields() {
		questions = append(questions, map[string]any{
			"question": f.question, "header": e.Server, "options": f.options(), "multiSelect": f.is("array"),
		})
	}
	input := map[string]any{"questions": questions}
	if len(questions) == 0 {
		request.Kind, input = event.RequestPermission, map[string]any{"message": e.Message}
		if e.URL != "" {
			input["url"] = e.URL
		}
	}
	request.Input = event.JSON(input)
	return request
}

// Reply returns MCP's result for a person's answer. The server is the judge of the values.
func (e Elicitation) Reply(answer agent.Answer) map[string]any {
	if !answer.Allow {
		return map[string]any{"action": "decline"}
	}
	content := map[string]any{}
	for _, f := range e.fields() {
		if text := answer.Answers[f.question]; text != "" {
			content[f.name] = f.value(text)
		}
	}
	return map[string]any{"action": "accept", "content": content}
}

// fields gives each a question of its own, as answers come by their question. The first carries the message.
func (e Elicitation) fields() (fields []field) {
	e.Schema.Get("properties").ForEach(func(name, schema gjson.Result) bool {
		question := cmp.Or(schema.Get("title").Str, name.Str)
		if description := schema.Get("description").Str; description != "" {
			question += ": " + description
		}
		if len(fields) == 0 {
			question = strings.TrimSpace(e.Message + "\n" + question)
		}
		if slices.ContainsFunc(fields, func(f field) bool { return f.question == question }) {
			question += " (" + name.Str + ")"
		}
		fields = append(fields, field{name.Str, question, schema})
		return true
	})
	return fields
}

func (f field) is(kind string) bool { return f.schema.Get("type").Str == kind }

func (f field) options() []option {
	if f.is("boolean") {
		return []option{{"Yes", true}, {"No", false}}
	}
	options, schema := []option{}, f.schema
	if f.is("array") {
		schema = schema.Get("items")
	}
	for _, value := range schema.Get("enum").Array() {
		options = append(options, option{value.String(), value.Value()})
	}
	for _, titled := range slices.Concat(schema.Get("oneOf").Array(), schema.Get("anyOf").Array()) {
		value := titled.Get("const")
		options = append(options, option{cmp.Or(titled.Get("title").Str, value.String()), value.Value()})
	}
	return options
}

// value reads an answer as the field's type. Several choices come joined by commas.
func (f field) value(text string) any {
	if f.is("array") {
		chosen := []any{}
		for _, o := range f.options() {
			if strings.Contains(", "+text+", ", ", "+o.Label+", ") {
				chosen = append(chosen, o.value)
			}
		}
		return chosen
	}
	for _, o := range f.options() {
		if o.Label == text {
			return o.value
		}
	}
	var number json.Number
	if (f.is("number") || f.is("integer")) && json.Unmarshal([]byte(text), &number) == nil {
		return number
	}
	return text
}
