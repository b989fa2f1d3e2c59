package comments

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

const (
	maxQuoteBytes = 64 << 10
	// A comment remembers the beginning of a few lines on each side of its own.
	neighbours     = 3
	neighbourBytes = 200
)

// NewComment asks for a comment.
type NewComment struct {
	Path    string            `json:"path" maxLength:"4096" doc:"As in the diff. On the old side of a renamed file, either name will do."`
	Side    workspace.Side    `json:"side,omitempty" enum:"old,new" doc:"By default, new."`
	Against workspace.Against `json:"against,omitempty" enum:"start,base" doc:"The diff whose old side is meant. By default, start."`
	Line    int               `json:"line" minimum:"1" maximum:"10000000"`
	EndLine int               `json:"end_line,omitempty" minimum:"1" maximum:"10000000"`
	Text    string            `json:"text" maxLength:"10000"`
	Quote   *string           `json:"quote,omitempty" doc:"The lines as the reader saw them, in case the file has changed since. Up to 64 KiB."`
}

// Check fills in a draft's defaults, and refuses what no file could make right.
func (d *NewComment) Check() error {
	d.Side, d.Against, d.EndLine = cmp.Or(d.Side, workspace.New), cmp.Or(d.Against, workspace.AgainstStart), cmp.Or(d.EndLine, d.Line)
	if d.EndLine < d.Line {
		return fault.Field("end_line", "it is before line")
	}
	return cmp.Or(workspace.CheckPaths("path", d.Path), checkText(d.Text))
}

func checkText(text string) error {
	if strings.TrimSpace(text) == "" {
		return fault.Field("text", "a comment needs some")
	}
	return nil
}

// On returns the comment that a checked draft makes on a file's lines.
func (d NewComment) On(file []string) (Comment, error) {
	c := Comment{ID: blocks.NewID(), Path: d.Path, Side: d.Side, Against: d.Against, Line: d.Line, Text: d.Text, CreatedAt: db.Now()}
	switch {
	case d.Quote != nil:
		for line := range strings.SplitSeq(*d.Quote, "\n") {
			c.anchor.Lines = append(c.anchor.Lines, strings.TrimSuffix(line, "\r"))
		}
		c.anchor.Unique = true // nothing else is known of it
		c.Follow(file)
		if !c.Outdated {
			c.anchor = anchorAt(file, c.Line-1, c.EndLine)
		}
	case d.EndLine > len(file):
		return Comment{}, fault.Field("line", "the %s side of %s has %d lines", d.Side, d.Path, len(file))
	default:
		c.anchor = anchorAt(file, d.Line-1, d.EndLine)
	}
	c.moveTo(c.Line)
	c.Quote = strings.Join(c.anchor.Lines, "\n")
	if len(c.Quote) > maxQuoteBytes {
		return Comment{}, fault.Field("end_line", "a comment can cover 64 KiB of code: choose fewer lines")
	}
	return c, nil
}

// anchor is some lines of a file, and enough else to tell them from others that read the same.
type anchor struct {
	Lines  []string `json:"lines"`
	Before []string `json:"before,omitempty"` // the nearest first
	After  []string `json:"after,omitempty"`
	// Unique says that the file had them nowhere else.
	Unique bool `json:"unique,omitempty"`
}

func anchorAt(file []string, start, end int) anchor {
	a := anchor{Lines: slices.Clone(file[start:end])}
	for i, line := range a.Lines {
		a.Lines[i] = asStored(line)
	}
	a.Before, a.After = around(file, start, end)
	a.Unique = len(a.occurrences(file)) == 1
	return a
}

// asStored returns a line as it comes back from JSON, which has a stand-in for each byte that is not UTF-8.
func asStored(line string) string { return string([]rune(line)) }

func around(file []string, start, end int) (before, after []string) {
	for n := range neighbours {
		if i := start - 1 - n; i >= 0 {
			before = append(before, asStored(event.Clip(file[i], neighbourBytes)))
		}
		if i := end + n; i < len(file) {
			after = append(after, asStored(event.Clip(file[i], neighbourBytes)))
		}
	}
	return before, after
}

// isAt reports whether a file has the anchor's lines from an index on.
func (a anchor) isAt(file []string, start int) bool {
	return len(a.Lines) > 0 && start+len(a.Lines) <= len(file) && slices.EqualFunc(file[start:start+len(a.Lines)], a.Lines, isStoredAs)
}

// isStoredAs reports whether asStored(line) is stored. That is never the shorter of the two.
func isStoredAs(line, stored string) bool {
	return line == stored || len(line) < len(stored) && !utf8.ValidString(line) && asStored(line) == stored
}

// occurrences returns each index at which a file has the anchor's lines.
func (a anchor) occurrences(file []string) (starts []int) {
	for start := range file {
		if a.isAt(file, start) {
			starts = append(starts, start)
		}
	}
	return starts
}

// likeness counts the anchor's neighbours that are around an occurrence.
func (a anchor) likeness(file []string, start int) (agreeing int) {
	count := func(stored []string, first, step int) {
		for n, neighbour := range stored {
			if i := first + n*step; i >= 0 && i < len(file) && isStoredAs(event.Clip(file[i], neighbourBytes), neighbour) {
				agreeing++
			}
		}
	}
	count(a.Before, start-1, -1)
	count(a.After, start+len(a.Lines), 1)
	return agreeing
}

// Follow moves a comment to where its lines are in a file as it is now, or marks it as outdated.
// Lines that could be others, such as a closing brace, must also have kept their place or most of their neighbours.
func (c *Comment) Follow(file []string) {
	a, was := c.anchor, c.Line-1
	if a.isAt(file, was) && a.likeness(file, was) == len(a.Before)+len(a.After) { // no other place could be better
		c.Outdated = false
		c.moveTo(c.Line)
		return
	}
	starts := a.occurrences(file)
	if len(starts) == 0 {
		c.Outdated = true
		return
	}
	distance := func(start int) int { return max(start-was, was-start) }
	best := slices.MinFunc(starts, func(x, y int) int {
		return cmp.Or(a.likeness(file, y)-a.likeness(file, x), distance(x)-distance(y))
	})
	isAlike := 2*a.likeness(file, best) > len(a.Before)+len(a.After)
	c.Outdated = !a.Unique && !isAlike && best != was
	if !c.Outdated {
		c.moveTo(best + 1)
	}
}

func (c *Comment) moveTo(line int) { c.Line, c.EndLine = line, line+max(len(c.anchor.Lines), 1)-1 }
