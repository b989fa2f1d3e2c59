package batchfile

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

// A placeholder holds no quotes, so that JSON in a template stays as written.
var placeholder = regexp.MustCompile(`\{\{([^{}"\n]+)\}\}`)

// template is text with {{column}} placeholders. A cell is put in as it is,
// and is never searched for placeholders itself.
type template struct {
	texts   []string // one more than columns
	columns []string // normalised
}

// parseTemplate returns nil for an empty source.
func parseTemplate(source string) (*template, error) {
	if source == "" {
		return nil, nil
	}
	t := &template{texts: placeholder.Split(source, -1)}
	for _, match := range placeholder.FindAllStringSubmatch(source, -1) {
		column := normalise(match[1])
		if column == "" {
			return nil, fault.Field("prompt", "the template's %s names no column", match[0])
		}
		t.columns = append(t.columns, column)
	}
	if len(t.columns) == 0 {
		return nil, fault.Field("prompt", "the template names no column, so every item would be the same: write one as {{title}}")
	}
	return t, nil
}

// normalise makes "Ticket  Title", "ticket-title" and "ticket_title" one name.
func normalise(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFC.String(name)), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-'
	}), "_")
}

// row is one item's values, by normalised name.
type row map[string]string

func (t *template) addRow(line int, values row, to *collector) error {
	var prompt strings.Builder
	filled := false
	for i, column := range t.columns {
		value, ok := values[column]
		if !ok {
			return atLine(line, "there is no %q for the template", column)
		}
		filled = filled || strings.TrimSpace(value) != ""
		prompt.WriteString(t.texts[i])
		prompt.WriteString(value)
		if prompt.Len() > runspec.MaxPrompt {
			break // and be refused for it
		}
	}
	if !filled {
		return atLine(line, "there is nothing under %s for the template to work on", quoteAll(t.columns))
	}
	prompt.WriteString(t.texts[len(t.columns)])
	item := runspec.Item{Key: strings.TrimSpace(values["key"]), Spec: runspec.Spec{Prompt: prompt.String()}}
	return to.add(line, item, strings.TrimSpace(values["id"]))
}

func quoteAll(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), 20)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	return strings.Join(quoted, ", ")
}
