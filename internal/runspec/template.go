package runspec

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/fault"
)

// Cells is an item's values as text, by ColumnName.
type Cells map[string]string

// ColumnName makes "Ticket  Title", "ticket-title" and "ticket_title" one name.
func ColumnName(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFC.String(name)), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-'
	}), "_")
}

// CellsOf reads a JSON object, or nothing. A value that is no string is given as it was written, and null as "".
func CellsOf(data json.RawMessage) (Cells, error) {
	var fields map[string]json.RawMessage
	if data != nil && json.Unmarshal(data, &fields) != nil {
		return nil, fault.Field("data", "must be an object")
	}
	cells := make(Cells, len(fields))
	for name, field := range fields {
		var text string
		if json.Unmarshal(field, &text) != nil {
			text = string(field)
		}
		name = ColumnName(name)
		if other, twice := cells[name]; twice && other != text {
			return nil, fault.New(fault.Invalid, "invalid_value", "two fields are both named %q, apart from case and spacing", name)
		}
		cells[name] = text
	}
	return cells, nil
}

// A placeholder holds no quotes, so that JSON in a template stays as written.
var placeholder = regexp.MustCompile(`\{\{([^{}"\n]+)\}\}`)

// Template is text with {{column}} placeholders. A cell is never searched for placeholders itself.
type Template struct {
	// Columns has the ColumnName of each placeholder, in order.
	Columns []string
	texts   []string // one more than Columns
}

// ParseTemplate finds a text's placeholders.
func ParseTemplate(source string) Template {
	t := Template{texts: placeholder.Split(source, -1)}
	for _, match := range placeholder.FindAllStringSubmatch(source, -1) {
		t.Columns = append(t.Columns, ColumnName(match[1]))
	}
	return t
}

// Fill puts in each cell, through quote unless that is nil. It stops once the text is longer than MaxPrompt, which no field may be.
func (t Template) Fill(cells Cells, quote func(string) string) (string, error) {
	var text strings.Builder
	for i, column := range t.Columns {
		value, ok := cells[column]
		if !ok {
			return "", fmt.Errorf("there is no %q for the template", column)
		}
		if quote != nil {
			value = quote(value)
		}
		text.WriteString(t.texts[i])
		text.WriteString(value)
		if text.Len() > MaxPrompt {
			break
		}
	}
	text.WriteString(t.texts[len(t.Columns)])
	return text.String(), nil
}
