package runspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
)

// The limits of one run's checks.
const (
	maxChecks     = 20
	maxCheckFiles = 100
	maxCheckText  = 16 << 10 // of a command or a pattern
	maxCheckBytes = 16 << 20 // of all else that a check holds

	defaultCheckTimeout = 5 * time.Minute
)

// Check is one test of a run's work. It has exactly one of Command, Equals, Contains, Matches and Judge.
type Check struct {
	Name     string            `json:"name,omitempty" doc:"By default its position, from 1."`
	Command  string            `json:"command,omitempty" doc:"Passes if it exits 0 in the attempt's directory. The answer is on its stdin."`
	Files    map[string]string `json:"files,omitempty" doc:"For the command, by path. They are written once the agent has gone."`
	Timeout  string            `json:"timeout,omitempty" doc:"For the command. 5m by default."`
	Equals   *string           `json:"equals,omitempty" doc:"Passes if the answer is this, apart from space at the ends."`
	Contains *string           `json:"contains,omitempty"`
	Matches  *string           `json:"matches,omitempty" doc:"A regular expression, in RE2's syntax."`
	Judge    *Judge            `json:"judge,omitempty"`
	Template bool              `json:"template,omitempty" doc:"Fills each {{column}} from the run's data: in all but the command and the paths."`
}

// Judge is another run that grades the work.
type Judge struct {
	Rubric string `json:"rubric"`
	Agent  string `json:"agent,omitempty" doc:"By default, the run's own."`
	Model  string `json:"model,omitempty"`
}

// Limit returns how long a checked command may take.
func (c Check) Limit() time.Duration {
	limit, _ := time.ParseDuration(c.Timeout)
	return cmp.Or(limit, defaultCheckTimeout)
}

// FilledChecks returns the checks as they are to be run, each with its name and its templates filled, or else their first mistake.
func (s Spec) FilledChecks() ([]Check, error) {
	if len(s.Checks) == 0 {
		return nil, nil
	} else if len(s.Checks) > maxChecks {
		return nil, fault.Field("checks", "there are %d, and the limit is %d", len(s.Checks), maxChecks)
	}
	cells, err := CellsOf(s.Data)
	if err != nil {
		return nil, err
	}
	filled := make([]Check, len(s.Checks))
	for i, c := range s.Checks {
		c.Name = cmp.Or(c.Name, strconv.Itoa(i+1))
		if c.Template {
			c, err = c.fill(cells)
		}
		if err = cmp.Or(err, c.check()); err != nil {
			return nil, fault.Field(fmt.Sprintf("checks[%d]", i), "%v", err)
		}
		filled[i] = c
	}
	return filled, nil
}

// fill changes nothing that c shares with other runs.
func (c Check) fill(cells Cells) (_ Check, err error) {
	fill := func(source string, quote func(string) string) string {
		text, problem := ParseTemplate(source).Fill(cells, quote)
		err = cmp.Or(err, problem)
		return text
	}
	for _, column := range ParseTemplate(c.Command).Columns {
		if _, isField := cells[column]; isField {
			return c, fault.Field("command", `is never filled in, since a cell could then run as code: for {{%s}} write "$%s"`, column, variableOf(column))
		}
	}
	c.Template, c.Files = false, maps.Clone(c.Files)
	for path, content := range c.Files {
		c.Files[path] = fill(content, nil)
	}
	if c.Equals != nil {
		c.Equals = new(fill(*c.Equals, nil))
	}
	if c.Contains != nil {
		c.Contains = new(fill(*c.Contains, nil))
	}
	if c.Matches != nil {
		c.Matches = new(fill(*c.Matches, regexp.QuoteMeta))
	}
	if c.Judge != nil {
		c.Judge = &Judge{Rubric: fill(c.Judge.Rubric, nil), Agent: c.Judge.Agent, Model: c.Judge.Model}
	}
	return c, err
}

func (c Check) check() error {
	kinds := []bool{strings.TrimSpace(c.Command) != "", c.Equals != nil, c.Contains != nil, c.Matches != nil, c.Judge != nil}
	switch {
	case len(slices.DeleteFunc(kinds, func(has bool) bool { return !has })) != 1:
		return errors.New("it needs exactly one of command, equals, contains, matches and judge")
	case c.Command == "" && (c.Files != nil || c.Timeout != ""):
		return errors.New("files and timeout go with a command")
	case c.size() > maxCheckBytes:
		return fmt.Errorf("it holds more than %d MiB", maxCheckBytes>>20)
	case c.Contains != nil && *c.Contains == "":
		return fault.Field("contains", "is empty, so every answer would pass")
	case c.Judge != nil && strings.TrimSpace(c.Judge.Rubric) == "":
		return fault.Field("judge", "its rubric is empty")
	case c.Matches != nil:
		return cmp.Or(CheckLabel("name", c.Name), checkPattern(*c.Matches))
	}
	return cmp.Or(CheckLabel("name", c.Name), c.checkCommand())
}

func checkPattern(pattern string) error {
	if err := checkLength("matches", pattern, maxCheckText); err != nil {
		return err
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return fault.Field("matches", "%.200s", err)
	}
	return nil
}

func (c Check) size() int {
	size := len(*cmp.Or(c.Equals, c.Contains, new(""))) + len(cmp.Or(c.Judge, &Judge{}).Rubric)
	for _, content := range c.Files {
		size += len(content)
	}
	return size
}

func (c Check) checkCommand() error {
	if err := checkTimeout(c.Timeout); err != nil {
		return err
	}
	if len(c.Files) > maxCheckFiles {
		return fault.Field("files", "there are %d, and the limit is %d", len(c.Files), maxCheckFiles)
	}
	for path := range c.Files {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." || strings.ContainsRune(path, 0) || len(path) > MaxLabel {
			return fault.Field("files", "%.200q is not a path inside the directory", path)
		}
	}
	if strings.ContainsRune(c.Command, 0) {
		return fault.Field("command", "holds a NUL character")
	}
	return checkLength("command", c.Command, maxCheckText)
}
