package cli

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/oneshot"
)

type runCommand struct {
	Prompt []string `arg:"" optional:"" help:"The prompt (default: stdin). A lone - among its words stands for stdin."`
	Options
	MaxCostUSD *float64 `name:"max-cost-usd" placeholder:"USD" help:"End the run once it has spent this much."`
	Name       string   `help:"Shown in lists."`
	ID         string   `help:"An id of your own. The same command again then gives the first run's answer."`
	Detach     bool     `short:"d" help:"Print the run's id, and do not wait."`
	Format
	Lone
	Server
}

func (r *runCommand) Run(serve OwnServer) error {
	if !r.Standalone {
		return r.run()
	}
	if r.Detach {
		return exit(exitRefused, "--detach needs a server that outlasts the command, so it cannot go with --standalone")
	}
	scratch := r.DataDir == "" && (r.Worktree == nil || !*r.Worktree) // a worktree is in the data directory
	stop, err := r.startOwn(serve, blocks.NewID())
	if err != nil {
		return err
	}
	err = cmp.Or(r.run(), stop())
	if scratch {
		return cmp.Or(err, os.RemoveAll(r.DataDir))
	}
	return err
}

func (r *runCommand) run() error {
	spec, err := r.spec()
	if err != nil {
		return err
	}
	c, err := r.connect()
	if err != nil {
		return err
	}
	if spec.Prompt, err = readText(r.Prompt); err != nil {
		return err
	}
	spec.Name, spec.MaxCostUSD, spec.Cwd = r.Name, r.MaxCostUSD, c.workDir(spec.Cwd, spec.Worker)

	interrupted, done := untilInterrupt()
	defer done()
	ctx := context.Background() // a run that is being made must be known, so that it can be stopped
	run, err := call[blocks.Block](ctx, c, http.MethodPost, "/runs", oneshot.NewRun{ID: r.ID, Spec: spec})
	id := run.value.ID
	switch {
	case err != nil:
		return err
	case r.Detach && r.JSON:
		return emitJSON(run)
	case r.Detach:
		return emitLine(id)
	case run.value.Reason != nil:
		note("%s", run.value.Reason.Message)
	}

	run, err = callAcrossRestarts[blocks.Block](interrupted, c, http.MethodGet, "/runs/"+id+"?wait=done", nil)
	if err != nil && interrupted.Err() != nil {
		run, err = call[blocks.Block](ctx, c, http.MethodPost, "/blocks/"+id+"/stop", nil)
	}
	if err != nil {
		note("The run is %s.", id)
		return err
	}
	if worktree := run.value.Worktree; worktree != nil && spec.HasWorktree() {
		note("Its work is in %s, on the branch %s.", worktree.Path, worktree.Branch)
	}
	return c.conclude(ctx, run.value.Result, r.Format, run)
}

// conclude prints an answer, or with --json the whole reply, and returns its exit status.
func (c *client) conclude(ctx context.Context, result *event.Result, format Format, reply any) (err error) {
	if result == nil {
		return exit(exitFailed, "the server gave no result")
	}
	if format.JSON {
		err = emitJSON(reply)
	} else {
		err = c.emitAnswer(ctx, result)
	}
	if err != nil || result.Error == nil {
		return err
	}
	status := map[event.Status]int{event.StatusTimeout: exitTimeout, event.StatusCancelled: exitCancelled}[result.Status]
	return exit(cmp.Or(status, exitFailed), "%s: %s", result.Error.Code, result.Error.Message)
}

// emitAnswer prints the structured output if there is any, and otherwise the text.
func (c *client) emitAnswer(ctx context.Context, result *event.Result) error {
	for _, denial := range result.Denied {
		note("Denied, since nobody could approve it: %s %s", denial.Tool, oneLine(cmp.Or(denial.Subject, string(denial.Input)), 200))
	}
	answer, field := result.Text, "text"
	if result.Output != nil {
		answer, field = string(result.Output), "output"
	}
	if result.Blob != nil && result.Blob.Field == field {
		whole, err := c.read(ctx, http.MethodGet, strings.TrimPrefix(result.Blob.URL, apiPrefix), nil)
		if err != nil {
			return err
		}
		answer = string(whole)
	}
	if answer == "" {
		return nil
	}
	return emitLine(answer)
}
