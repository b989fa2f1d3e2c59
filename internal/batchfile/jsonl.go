package batchfile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

// readJSON reads objects one after another, or one array of them.
func readJSON(text string, tmpl *template, to *collector) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	line, counted := 1, 0
	nextLine := func() int {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\n,"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		return line
	}
	array := strings.HasPrefix(strings.TrimLeft(text, " \t\n"), "[")
	if array {
		_, _ = decoder.Token() // the bracket just seen
	}
	for decoder.More() {
		at := nextLine()
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.ErrUnexpectedEOF) {
			return atLine(at, "the file ends in the middle of this item")
		} else if err != nil {
			return atLine(at, "this item is not valid JSON: %v", err)
		}
		if err := addObject(at, value, tmpl, to); err != nil {
			return err
		}
	}
	if array {
		if _, err := decoder.Token(); err != nil {
			return atLine(nextLine(), "the list of items is not closed")
		}
	}
	if rest := strings.TrimSpace(text[decoder.InputOffset():]); rest != "" {
		return atLine(nextLine(), "%.20q follows the last item", rest)
	}
	return nil
}

func addObject(line int, value json.RawMessage, tmpl *template, to *collector) error {
	if value[0] != '{' {
		return atLine(line, `an item must be an object, such as {"prompt": "…"}`)
	}
	if tmpl == nil {
		item, err := runspec.DecodeItem(value)
		if err != nil {
			return atLine(line, "%v", err)
		}
		return to.add(line, item, "")
	}
	cells, err := runspec.CellsOf(value)
	if err != nil {
		return atLine(line, "%v", err)
	}
	return tmpl.addRow(line, cells, event.JSON(value), to)
}
