package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	// A command that is cut gets stopGrace to clean up. A silent worker is waited for little longer than that.
	stopGrace    = 2 * time.Second
	stopPatience = stopGrace + 3*time.Second

	maxLine   = 4 << 10
	maxLogged = 256 << 10
	tailLines = 20
)

// ending is how a command ended, and the last that it printed.
type ending struct {
	proc.Exit
	limit time.Duration
	tail  []string
}

func (e *ending) succeeded() bool { return e.Exit == proc.Exit{} }

// describe completes a sentence whose subject is the command.
func (e *ending) describe() string {
	var how string
	switch {
	case e.TimedOut:
		how = fmt.Sprintf("was killed after %s", e.limit)
	case e.Lost:
		how = "ended with its worker"
	case e.Cause != "":
		how = "could not run: " + e.Cause
	case e.Signal != "":
		how = "was ended by " + e.Signal
	default:
		how = fmt.Sprintf("exited with code %d", e.Code)
	}
	if len(e.tail) == 0 {
		return how + "."
	}
	return how + ":\n" + strings.Join(e.tail, "\n")
}

// run runs a command in a site, under a keeper, and passes on its output as that comes.
// Whatever the command leaves running is killed at its end.
func (r *Runner) run(ctx context.Context, site *Site, command string, extra map[string]string, limit time.Duration, printed func(string) error) (*ending, error) {
	host, err := r.config.Hosts.Host(site.Worker)
	if err != nil {
		return nil, err
	}
	variables, err := r.variables(site)
	if err != nil {
		return nil, err
	}
	maps.Copy(variables, extra)
	spec := proc.Spec{ID: blocks.NewID(), Timeout: limit, Command: proc.Command{
		Path: "sh", Args: []string{"-c", "exec 2>&1; " + command}, Dir: site.Dir, Env: variables,
	}}
	process, err := host.Start(ctx, spec)
	if errors.Is(err, proc.ErrNoDir) || errors.Is(err, proc.ErrNoCommand) {
		return &ending{Exit: proc.Exit{Code: -1, Cause: err.Error()}}, nil
	} else if err != nil {
		return nil, err
	}
	defer r.config.Hosts.Release(site.Worker, spec.ID)
	defer process.Detach()
	process.Write(proc.Input{Seq: 1, Close: true}) // nobody is there to answer a prompt

	ended := &ending{limit: limit}
	for {
		select {
		case <-ctx.Done():
			stop(process)
			return nil, ctx.Err()
		case out, open := <-process.Output():
			if !open {
				return nil, proc.ErrUnreachable
			}
			if err := ended.take(out.Lines, printed); err != nil {
				stop(process)
				return nil, err
			}
			if out.Exit != nil {
				ended.Exit = *out.Exit
				return ended, nil
			}
			process.Ack(out.Cursor)
		}
	}
}

func (e *ending) take(lines []proc.Line, printed func(string) error) error {
	if len(lines) == 0 {
		return nil
	}
	texts := make([]string, len(lines))
	for i, line := range lines {
		drawn := line.Text[strings.LastIndexByte(line.Text, '\r')+1:] // of a progress bar, only its last state
		texts[i] = strings.Clone(strings.ToValidUTF8(event.Clip(drawn, maxLine), "\uFFFD"))
	}
	e.tail = append(e.tail, texts...)
	e.tail = e.tail[max(0, len(e.tail)-tailLines):]
	return printed(strings.Join(texts, "\n"))
}

// stop ends a process, and waits until its whole tree is gone.
func stop(process proc.Process) {
	process.Terminate(stopGrace)
	for patience := time.After(stopPatience); ; {
		select {
		case out, open := <-process.Output():
			if !open {
				return
			}
			process.Ack(out.Cursor)
		case <-patience:
			return
		}
	}
}

// transcript puts the first part of a set-up's output in a block's log.
type transcript struct {
	runner  *Runner
	blockID string
	logged  int
}

func (t *transcript) add(text string) error {
	room := maxLogged - t.logged
	if room < 0 {
		return nil
	}
	t.logged += len(text) + 1
	latest := event.Headline(text[strings.LastIndexByte(text, '\n')+1:], blocks.MaxAction)
	if t.logged > maxLogged {
		text = event.Clip(text, room) + "\n[The rest of the output is not kept.]"
	}
	config := t.runner.config
	return config.DB.Write(func(tx *db.Tx) error {
		if _, err := config.Files.Append(tx, t.blockID, event.Event{Type: event.TypeStderr, Outcome: event.OfSetup, Text: event.TextOf(text)}); err != nil {
			return fmt.Errorf("log the output: %w", err)
		}
		return config.Blocks.Edit(tx, t.blockID, func(b *blocks.Block) { b.LastAction = latest })
	})
}
