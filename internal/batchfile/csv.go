package batchfile

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

const (
	separators = ",;\t|"
	// The header is looked for in this much of the file.
	headerLines = 50
	headerBytes = 256 << 10
)

// Without a template, these columns set the run fields of the same name: the
// first from the cell's text, the second from the cell read as JSON.
func textColumns() []string {
	return []string{"key", "prompt", "name", "agent", "worker", "cwd", "model", "system_prompt", "permission_mode", "timeout"}
}

func jsonColumns() []string {
	return []string{"retries", "max_cost_usd", "isolated", "allowed_tools", "json_schema", "mcp_servers"}
}

// header is a row that may name the columns.
type header struct {
	names   []string // normalised
	found   int      // how many of the wanted columns it has
	records records  // from this row on
}

func readCSV(text string, tmpl *template, to *collector) error {
	wanted, used, add := []string{"prompt"}, slices.Concat(textColumns(), jsonColumns()), addColumns
	options := used
	if tmpl != nil {
		wanted = slices.Compact(slices.Sorted(slices.Values(tmpl.Columns)))
		used, options, add = append([]string{"key"}, wanted...), nil, tmpl.addRow
	}
	head := findHeader(text, wanted)
	if err := head.check(wanted, used, tmpl != nil); err != nil {
		return err
	}
	rows := head.records
	if _, err := rows.next(); err != nil {
		return err
	}
	// A title can hold a column's name too. The true header then follows a lone cell, or a blank row.
	for suspect := rows.separator == ""; rows.rest != ""; {
		line := rows.line
		if suspect && line <= headerLines {
			if other := headerOn(line, rows.rest, wanted); other.found == len(wanted) && !slices.Equal(other.names, head.names) {
				return atLine(line, "both this and line %d could be the header: remove what is above the true one", head.records.line)
			}
		}
		cells, err := rows.next()
		if err != nil {
			return err
		}
		cells = trimEmpty(cells)
		if suspect = len(cells) == 0; suspect || head.repeatedBy(cells) {
			continue
		}
		if len(cells) > len(head.names) {
			return atLine(line, "there are %d cells, and the header has %d: put quotes around a cell that holds %q",
				len(cells), len(head.names), rows.separator)
		}
		var data json.RawMessage
		if !to.DataDropped {
			data = head.data(cells, options)
		}
		if err := add(line, head.row(cells), data, to); err != nil {
			return err
		}
	}
	return nil
}

// findHeader returns the first row that has every wanted column, or failing that the closest.
func findHeader(text string, wanted []string) header {
	var best header
	for line, rest := 1, text; line <= headerLines && rest != "" && best.found < len(wanted); line++ {
		best = better(best, headerOn(line, rest, wanted))
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return best
}

// headerOn reads the first row of text as a header, under the separator that suits it best.
func headerOn(line int, text string, wanted []string) (best header) {
	for separator := range strings.SplitSeq(separators, "") {
		best = better(best, headerAt(records{rest: text, separator: separator, line: line}, wanted))
	}
	return best
}

func better(first, second header) header {
	if second.found > first.found || second.found == first.found && len(second.names) > len(first.names) {
		return second
	}
	return first
}

func headerAt(at records, wanted []string) header {
	h := header{records: at}
	at.rest = at.rest[:min(len(at.rest), headerBytes)]
	cells, _ := at.next() // a title need not be valid CSV
	if len(cells) == 1 {
		h.records.separator = ""
	}
	for _, cell := range trimEmpty(cells) {
		h.names = append(h.names, runspec.ColumnName(cell))
	}
	for _, name := range wanted {
		if slices.Contains(h.names, name) {
			h.found++
		}
	}
	return h
}

func (h header) check(wanted, used []string, templated bool) error {
	line := max(h.records.line, 1)
	if h.found < len(wanted) {
		missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(h.names, name) })
		advice := "add one, or give a prompt template such as 'Summarise {{title}}'"
		if templated {
			advice = "the template needs it"
		}
		return atLine(line, "there is no column %s among %s: %s", quoteAll(missing), quoteAll(h.names), advice)
	}
	for _, name := range used {
		if first := slices.Index(h.names, name); first >= 0 && slices.Contains(h.names[first+1:], name) {
			return atLine(line, "two columns are named %q", name)
		}
	}
	return nil
}

// repeatedBy recognises the header of a second file that was appended to the first.
func (h header) repeatedBy(cells []string) bool {
	return slices.EqualFunc(h.names, cells, func(name, cell string) bool { return len(cell) < 2*len(name)+8 && name == runspec.ColumnName(cell) })
}

func (h header) row(cells []string) runspec.Cells {
	values := make(runspec.Cells, len(h.names))
	for i, name := range h.names {
		if values[name] = ""; i < len(cells) {
			values[name] = strings.TrimSpace(cells[i])
		}
	}
	return values
}

// data returns the cells that set no option, or nil. One of several lines keeps the space at its ends, as code needs.
func (h header) data(cells, options []string) json.RawMessage {
	values := h.row(cells)
	for i, cell := range cells {
		if strings.Contains(cell, "\n") {
			values[h.names[i]] = cell
		}
	}
	maps.DeleteFunc(values, func(name, _ string) bool { return name == "" || slices.Contains(options, name) })
	if len(values) == 0 {
		return nil
	}
	return event.JSON(values)
}

func trimEmpty(cells []string) []string {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// addColumns adds a row whose columns are run fields. Any others are its data.
func addColumns(line int, values runspec.Cells, data json.RawMessage, to *collector) error {
	fields := map[string]any{}
	for _, name := range textColumns() {
		if cell := values[name]; cell != "" {
			fields[name] = cell
		}
	}
	for _, name := range jsonColumns() {
		switch cell := values[name]; {
		case cell == "":
		case name == "isolated" && json.Valid([]byte(strings.ToLower(cell))): // spreadsheets write TRUE
			fields[name] = json.RawMessage(strings.ToLower(cell))
		case json.Valid([]byte(cell)):
			fields[name] = json.RawMessage(cell)
		default:
			return atLine(line, `%s: the cell must be written as in JSON, such as 2, 0.5, true or ["Read"]`, name)
		}
	}
	item, err := runspec.DecodeItem(event.JSON(fields))
	if err != nil {
		return atLine(line, "%v", err)
	}
	item.Data = data
	return to.add(line, item, values["id"])
}
