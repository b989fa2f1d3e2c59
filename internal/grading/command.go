package grading

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
)

// killPatience is how long a silent worker is given to say that a command has gone.
const killPatience = 5 * time.Second

// commandScript puts a check's files in place, and becomes its command. Only the script itself writes to stderr.
// Its arguments are the command, the files' directory, the top of the site, the way from there to where
// the command runs, how rm may clear a path, and the files' paths. What stands in a file's way is removed, and never followed.
const commandScript = `set -e
command=$1 files=$2 top=$3 inside=$4 clear=$5
shift 5
enter() {
	rest=$1/
	while [ -n "$rest" ]; do
		part=./${rest%%/*} rest=${rest#*/}
		if [ -L "$part" ] || [ ! -d "$part" ]; then rm -f "$part"; mkdir "$part"; fi
		[ -w "$part" ] && [ -x "$part" ] || chmod u+rwx "$part"
		cd "$part"
	done
}
if [ "$clear" = -rf ] && [ -L "$top" ]; then echo "$top has been replaced by a link" >&2; exit 1; fi
enter "$inside"
n=0
for path; do
	n=$((n + 1))
	(
		path=./$path name=./${path##*/}
		enter "${path%/*}"
		if [ -e "$name" ] || [ -L "$name" ]; then rm "$clear" "$name"; fi
		exec install "$files/$n" "$name"
	)
done
exec sh -c "$command" 2>&1`

// Site is where a check's command runs.
type Site struct {
	Host proc.Host
	// Dir is the agent's directory. Top is that of the copy or worktree which it is in, or else empty.
	Dir, Top string
	Env      map[string]string
}

// Run carries out a check's command as the process with this id. It returns once all
// that the command started has gone, and says whether that is because its host has.
func (s Site) Run(ctx context.Context, id string, c runspec.Check, answer string) (result event.CheckResult, lost bool) {
	process, err := s.Host.Start(ctx, s.spec(id, c))
	if errors.Is(err, proc.ErrNoDir) && s.Top != "" {
		return event.CheckResult{Name: c.Name, Passed: new(false), Output: "The agent has removed its directory."}, false
	} else if err != nil {
		return Broken(c, "It could not be started: %v.", err), errors.Is(err, proc.ErrUnreachable)
	}
	defer process.Detach()
	process.Write(proc.Input{Seq: 1, Data: []byte(answer), Close: true})
	printed, trouble, exit := follow(ctx, process)
	if exit == nil || exit.Lost {
		return Broken(c, "It ended with its worker."), true
	}
	return resultOf(c, *exit, printed, trouble), false
}

func resultOf(c runspec.Check, exit proc.Exit, printed, trouble *output) event.CheckResult {
	failed := func(why string) event.CheckResult {
		return event.CheckResult{Name: c.Name, Passed: new(false), Output: printed.String() + "[" + why + "]"}
	}
	switch {
	case exit.Cause != "":
		return Broken(c, "It could not run: %s.", exit.Cause)
	case trouble.lines > 0 && exit.Code != 0 && printed.lines == 0:
		return Broken(c, "Its files could not be written: %s", trouble)
	case printed.isRunaway():
		return failed("It printed more than 1 GiB or ten million lines, and was killed.")
	case exit.TimedOut:
		return failed(fmt.Sprintf("It ran out of time, and was killed after %s.", c.Limit()))
	case exit.Signal != "":
		return failed("It was ended by " + exit.Signal + ".")
	case exit.Code != 0:
		return failed(fmt.Sprintf("It exited with code %d.", exit.Code))
	default:
		return event.CheckResult{Name: c.Name, Passed: new(true), Output: printed.String()}
	}
}

func (s Site) spec(id string, c runspec.Check) proc.Spec {
	top, inside, removal := s.Dir, ".", "-f" // in a person's own directory, no folder is removed
	if s.Top != "" {
		top, inside, removal = s.Top, "."+strings.TrimPrefix(s.Dir, s.Top), "-rf"
	}
	spec := proc.Spec{ID: id, Timeout: c.Limit(), LineLimit: maxLine, Brief: true, Files: map[string][]byte{}, Command: proc.Command{
		Path: "sh", Args: []string{"-c", commandScript, "sh", c.Command, proc.FilesDir, top, inside, removal}, Dir: top, Env: s.Env,
	}}
	for i, path := range slices.Sorted(maps.Keys(c.Files)) {
		spec.Args = append(spec.Args, filepath.Clean(path))
		spec.Files[strconv.Itoa(i+1)] = []byte(c.Files[path])
	}
	return spec
}

// follow reads a process to its end. The exit is nil if its host did not say how that came.
func follow(ctx context.Context, process proc.Process) (stdout, stderr *output, exit *proc.Exit) {
	stdout, stderr = new(output), new(output)
	var givenUp <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case <-cancelled:
			process.Kill()
			cancelled, givenUp = nil, time.After(killPatience)
		case <-givenUp:
			return stdout, stderr, nil
		case out, open := <-process.Output():
			for _, line := range out.Lines {
				if line.Stderr {
					stderr.add(line)
				} else {
					stdout.add(line)
				}
			}
			if !open || out.Exit != nil {
				return stdout, stderr, out.Exit
			}
			if stdout.isRunaway() {
				process.Kill()
			}
			process.Ack(out.Cursor)
		}
	}
}
