package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// kindLabels name a call by what it does. One of another kind, or of none, goes by its tool's name.
var kindLabels = map[event.ToolKind]string{
	event.ToolCommand: "Command", event.ToolRead: "Read", event.ToolEdit: "Edit", event.ToolSearch: "Search",
	event.ToolFetch: "Fetch", event.ToolSubagent: "Subagent", event.ToolPlan: "Plan", event.ToolTimer: "Timer",
}

func callLabel(ev event.Event) string {
	return cmp.Or(kindLabels[ev.ToolKind], "Tool call: "+inline(cmp.Or(ev.Name, "unnamed")))
}

func requestLabel(ev event.Event) string {
	tool := cmp.Or(strings.ToLower(kindLabels[ev.ToolKind]), ev.Tool)
	if ev.ToolKind != "" && ev.Kind != event.RequestPermission {
		tool = ""
	}
	return "Request: " + inline(strings.TrimSpace(string(ev.Kind)+" "+tool))
}

// subject writes what a call is about, and returns it. Edits name their own paths.
func (d *document) subject(ev event.Event) string {
	if kindLabels[ev.ToolKind] == "" || ev.Subject == "" || len(ev.Edits) > 0 {
		return ""
	}
	language := ""
	if ev.ToolKind == event.ToolCommand {
		language = "sh"
	}
	d.paragraph(fenced(language, ev.Subject))
	return ev.Subject
}

// call writes a tool's call, or a request for one. Code is written as itself, and only the rest of the input as JSON.
func (d *document) call(label string, ev event.Event) {
	d.paragraph("**" + label + "**")
	subject := d.subject(ev)
	input := gjson.ParseBytes(ev.Input)
	if !input.IsObject() {
		d.json(ev.Input)
	}
	var members []string
	var texts [][2]string // a member's name, and its text
	for name, value := range input.ForEach {
		switch {
		case !input.IsObject(), subject != "" && value.Str == subject, len(ev.Edits) > 0 && isInEdits(value, ev.Edits):
		case value.Type == gjson.String && strings.Contains(value.Raw, `\`):
			texts = append(texts, [2]string{name.Str, value.Str})
		default:
			members = append(members, name.Raw+":"+value.Raw)
		}
	}
	if len(members) > 0 {
		d.json([]byte("{" + strings.Join(members, ",") + "}"))
	}
	for _, text := range texts {
		d.code(text[0], "", text[1])
	}
	for _, edit := range ev.Edits {
		d.edit(edit)
	}
}

func (d *document) await(call event.Event) {
	if d.awaited == nil {
		d.awaited = map[string]string{}
	}
	d.awaited[call.CallID], d.lastCall = strings.Clone(cmp.Or(call.Subject, call.Name)), call.CallID
}

// callResult names the call, unless that is the one just above. Calls made together end in any order.
func (d *document) callResult(ev event.Event) {
	label := "**Tool result**"
	if ev.IsError {
		label = "**Tool error**"
	}
	if name := d.awaited[ev.CallID]; name != "" && ev.CallID != d.lastCall {
		label += " of " + inline(name)
	}
	delete(d.awaited, ev.CallID)
	d.lastCall = ""
	d.paragraph(label)
	d.paragraph(fenced("", gjson.ParseBytes(ev.Output).String()))
}

// isInEdits reports whether a member of a call's input says only what its edits do.
func isInEdits(value gjson.Result, edits []event.Edit) bool {
	if value.IsArray() || value.IsObject() {
		for _, inner := range value.ForEach {
			if !isInEdits(inner, edits) {
				return false
			}
		}
		return true
	}
	isPatch := strings.Contains(value.Str, edits[0].Path+"\n")
	return isPatch || value.Type == gjson.String && slices.ContainsFunc(edits, func(edit event.Edit) bool {
		return value.Str == edit.Path || value.Str == edit.Old || value.Str == edit.New || value.Str == edit.Diff
	})
}

func (d *document) edit(edit event.Edit) {
	language := languageName.FindString(strings.TrimPrefix(path.Ext(edit.Path), "."))
	switch {
	case edit.Diff != "":
		d.code("Changes to "+edit.Path, "diff", edit.Diff)
	case edit.Old == "":
		d.code("Contents of "+edit.Path, language, edit.New)
	case edit.New == "":
		d.code("Removed from "+edit.Path, language, edit.Old)
	default:
		d.code("Replaced in "+edit.Path, language, edit.Old)
		d.code("With", language, edit.New)
	}
}

// code writes a block of code under a caption of plain text.
func (d *document) code(caption, language, code string) {
	d.paragraph("*" + inline(caption+":") + "*")
	d.paragraph(fenced(language, code))
}

func (d *document) json(raw json.RawMessage) {
	if len(raw) > 0 {
		d.paragraph(fenced("json", indented(raw)))
	}
}

func indented(raw json.RawMessage) string {
	// Indenting can multiply the size of what is deeply nested.
	var out bytes.Buffer
	if len(raw) > 16<<10 || bytes.Count(raw, []byte("["))+bytes.Count(raw, []byte("{")) > 200 || json.Indent(&out, raw, "", "  ") != nil {
		return string(raw)
	}
	return out.String()
}
