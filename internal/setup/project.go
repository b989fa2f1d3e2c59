package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/proc"
)

const (
	configFile    = ".belay/config.toml"
	maxConfigSize = 64 << 10
	// maxProjectCommand lets a request show both commands whole.
	maxProjectCommand = 2000

	noBreakSpace = '\u00a0'
	pastedSpace  = "it has a no-break space, as text from a web page may; type its spaces again"
)

// Commands are a project's own.
type Commands struct {
	Setup    string `json:"setup" toml:"setup"`
	Teardown string `json:"teardown" toml:"teardown"`
}

// String returns the commands as a person is shown them.
func (c Commands) String() string { return strings.Join(c.lines(), "\n") }

func (c Commands) lines() (lines []string) {
	if c.Setup != "" {
		lines = append(lines, "setup: "+c.Setup)
	}
	if c.Teardown != "" {
		lines = append(lines, "teardown: "+c.Teardown)
	}
	return lines
}

// ProjectSetup is what a project asks to have run in its worktrees.
type ProjectSetup struct {
	Worker  string `json:"worker"`
	Project string `json:"project"`
	File    string `json:"file" doc:"Where the commands are read from. It need not exist."`
	Commands
	Digest   string `json:"digest" doc:"Names exactly these commands, in an approval."`
	Approved bool   `json:"approved" doc:"Also true if there are none."`
	Problem  string `json:"problem,omitempty" doc:"Why the file cannot be used."`
}

// Project reads a project's commands from source, the top of a person's own checkout.
// A worktree's copy of the file is never read, since its agent can change that.
func (r *Runner) Project(ctx context.Context, worker, project, source string) (ProjectSetup, error) {
	found := ProjectSetup{Worker: worker, Project: project, File: filepath.Join(source, configFile)}
	host, err := r.config.Hosts.Host(worker)
	if err != nil {
		return found, err
	}
	data, err := host.ReadAt(ctx, found.File, 0, maxConfigSize+1)
	if errors.Is(err, proc.ErrUnreachable) || ctx.Err() != nil {
		return found, errors.Join(err, ctx.Err())
	}
	if err == nil {
		found.Commands, err = parse(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		found.Problem = fmt.Sprintf("%s: %v", found.File, err)
		return found, nil
	}
	found.Digest = blocks.Digest(found.Commands)
	found.Approved, err = isApproved(r.config.DB.Read, found)
	return found, err
}

func parse(data []byte) (Commands, error) {
	if len(data) > maxConfigSize {
		return Commands{}, fmt.Errorf("it is larger than %d KiB", maxConfigSize>>10)
	}
	if bytes.ContainsRune(data, 0) {
		return Commands{}, errors.New("it is not UTF-8; save it as that")
	}
	if bytes.Count(data, []byte("\r")) > bytes.Count(data, []byte("\r\n")) {
		return Commands{}, errors.New("a line ends in CR alone; save it with LF or CRLF")
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var c Commands
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c); err != nil {
		return Commands{}, atItsLine(err, data)
	}
	for _, command := range []*string{&c.Setup, &c.Teardown} {
		*command = strings.TrimSpace(strings.ReplaceAll(*command, "\r\n", "\n"))
		if len(*command) > maxProjectCommand {
			return Commands{}, fmt.Errorf("a command is longer than %d bytes; put it in a script", maxProjectCommand)
		}
		if strings.ContainsFunc(*command, isHidden) {
			return Commands{}, errors.New("a command has a control character, so it cannot be shown for approval as it would run")
		}
		if strings.ContainsRune(*command, noBreakSpace) {
			return Commands{}, fmt.Errorf("%s: %.200s", pastedSpace, *command)
		}
	}
	return c, nil
}

func isHidden(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
}

// atItsLine quotes the line of a mistake.
func atItsLine(err error, data []byte) error {
	mistake, _ := errors.AsType[*toml.DecodeError](err)
	what := strings.TrimPrefix(err.Error(), "toml: ")
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		mistake, what = &unknown.Errors[0], "the only settings are setup and teardown"
	} else if strings.Contains(what, "of type string") {
		what = "a command is one string in quotes"
	}
	if mistake == nil {
		return err
	}
	number, _ := mistake.Position()
	lines := strings.Split(string(data), "\n")
	line := lines[min(number, len(lines))-1]
	if strings.ContainsRune(line, noBreakSpace) {
		what = pastedSpace
	}
	return fmt.Errorf("line %d: %s: %.200s", number, what, strings.TrimSpace(line))
}
