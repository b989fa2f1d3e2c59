package batchfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

// template makes each item's prompt.
type template struct{ runspec.Template }

// parseTemplate returns nil for an empty source.
func parseTemplate(source string) (*template, error) {
	if source == "" {
		return nil, nil
	}
	t := &template{runspec.ParseTemplate(source)}
	if slices.Contains(t.Columns, "") {
		return nil, fault.Field("prompt", "one of the template's {{ }} names no column")
	}
	if len(t.Columns) == 0 {
		return nil, fault.Field("prompt", "the template names no column, so every item would be the same: write one as {{title}}")
	}
	return t, nil
}

func (t *template) addRow(line int, cells runspec.Cells, data json.RawMessage, to *collector) error {
	prompt, err := t.Fill(cells, nil)
	if err != nil {
		return atLine(line, "%v", err)
	}
	if !slices.ContainsFunc(t.Columns, func(column string) bool { return strings.TrimSpace(cells[column]) != "" }) {
		return atLine(line, "there is nothing under %s for the template to work on", quoteAll(t.Columns))
	}
	item := runspec.Item{Key: strings.TrimSpace(cells["key"]), Spec: runspec.Spec{Prompt: prompt, Data: data}}
	return to.add(line, item, strings.TrimSpace(cells["id"]))
}

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), 20)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	return strings.Join(quoted, ", ")
}
