// Package batchfile reads a batch's items from JSONL, CSV or plain text, as people and
// their spreadsheets really save them. What it cannot read for certain it
// refuses, with the line and the cause.
package batchfile

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

// File is a batch file's items, and the line on which each begins.
type File struct {
	Items []runspec.Item
	Lines []int
	// DataDropped says that the items were left without their columns, which would have made the batch too large.
	DataDropped bool
}

// Parse reads a file. The name, which may be empty, hints at the format. A
// prompt template, unless empty, makes each item's prompt from its columns or
// fields, which are then only data: none of them sets an option.
func Parse(name string, data []byte, prompt string) (File, error) {
	if len(data) > runspec.MaxBatchBytes {
		return File{}, tooLarge("the file is over %d MiB", runspec.MaxBatchBytes>>20)
	}
	tmpl, err := parseTemplate(prompt)
	if err != nil {
		return File{}, err
	}
	text, err := decode(data)
	if err != nil {
		return File{}, err
	}
	if strings.TrimSpace(text) == "" {
		return File{}, refuse("the file is empty")
	}
	read, found := readCSV, collector{keys: map[string]int{}}
	if isJSON(name, text) {
		read, found.keepsData = readJSON, tmpl == nil
	} else if isList(name, text, tmpl) {
		read = readList
	}
	if err := read(text, tmpl, &found); err != nil {
		return File{}, err
	}
	return found.finish()
}

func isJSON(name, text string) bool {
	extension := strings.ToLower(path.Ext(name))
	if slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension) {
		return true
	}
	text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "["))
	return strings.HasPrefix(text, "{") && strings.HasPrefix(strings.TrimSpace(text[1:]), `"`)
}

// collector checks items as they are read.
type collector struct {
	File
	ids  []string
	keys map[string]int // the line of each
	// Of the prompts, and of the data.
	bytes, dataBytes int
	// keepsData says that the data was given as such, and is not just the columns.
	keepsData bool
}

// maxWithData leaves a batch's body room for JSON's escapes, and for the items' other fields.
const maxWithData = runspec.MaxBatchBytes / 2

// boundData drops all the data as soon as there is too much. Each row's repeats the header, so it can be far larger than the file.
func (c *collector) boundData() {
	if c.keepsData || c.dataBytes == 0 || c.bytes+c.dataBytes <= maxWithData {
		return
	}
	for i := range c.Items {
		c.Items[i].Data = nil
	}
	c.DataDropped, c.dataBytes = true, 0
}

// add takes an item, and its id column if it has one.
func (c *collector) add(line int, item runspec.Item, id string) error {
	if err := item.Check(); err != nil {
		return atLine(line, "%v", err)
	}
	if first, taken := c.keys[item.Key]; taken {
		return atLine(line, "the key %q is already used on line %d", item.Key, first)
	} else if item.Key != "" {
		c.keys[item.Key] = line
	}
	if c.DataDropped {
		item.Data = nil
	}
	c.Items, c.Lines = append(c.Items, item), append(c.Lines, line)
	c.ids, c.bytes = append(c.ids, id), c.bytes+len(item.Prompt)
	c.dataBytes += len(item.Data)
	c.boundData()
	switch {
	case len(c.Items) > runspec.MaxItems:
		return tooLarge("line %d: a batch holds at most %d items", line, runspec.MaxItems)
	case c.bytes > runspec.MaxBatchBytes:
		return tooLarge("line %d: a batch's prompts hold at most %d MiB", line, runspec.MaxBatchBytes>>20)
	}
	return nil
}

func (c *collector) finish() (File, error) {
	if len(c.Items) == 0 {
		return File{}, refuse("the file has no items")
	}
	if len(c.keys) == 0 && canBeKeys(c.ids) {
		for i, id := range c.ids {
			c.Items[i].Key = id
		}
	}
	return c.File, nil
}

// canBeKeys reports whether ids can serve as keys: every item has its own.
func canBeKeys(ids []string) bool {
	unfit := func(id string) bool { return id == "" || len(id) > runspec.MaxLabel }
	return !slices.ContainsFunc(ids, unfit) && len(slices.Compact(slices.Sorted(slices.Values(ids)))) == len(ids)
}

func refuse(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_batch_file", format, args...)
}

func atLine(line int, format string, args ...any) error {
	return refuse("line %d: %s", line, fmt.Sprintf(format, args...))
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "too_large", format, args...)
}
