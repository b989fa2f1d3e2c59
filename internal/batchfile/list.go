package batchfile

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

// isList reports whether a file has one prompt a line. Spreadsheets save tables as .txt too, so one that has a
// prompt column, tabs in its first line, or a template that needs other columns is read as a table.
func isList(name, text string, tmpl *template) bool {
	if !strings.EqualFold(path.Ext(name), ".txt") {
		return false
	}
	if tmpl != nil && slices.ContainsFunc(tmpl.Columns, func(column string) bool { return column != "prompt" }) {
		return false
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return !strings.Contains(strings.TrimSpace(first), "\t") && findHeader(text, []string{"prompt"}).found == 0
}

// readList takes each line that is not blank as it is, commas and quotes and all. A template knows it as {{prompt}}.
func readList(text string, tmpl *template, to *collector) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		var err error
		switch prompt := strings.TrimSpace(line); {
		case prompt == "":
		case tmpl != nil:
			err = tmpl.addRow(number, runspec.Cells{"prompt": prompt}, event.JSON(runspec.Cells{"prompt": prompt}), to)
		default:
			err = to.add(number, runspec.Item{Spec: runspec.Spec{Prompt: prompt}}, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
