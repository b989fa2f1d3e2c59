package turn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/setup"
)

// Prepared is what goes with the first message of a turn, besides its text.
type Prepared struct {
	// Preamble is put before the text.
	Preamble string
	// Mirror, unless nil, is where the conversation stands.
	Mirror *history.Position
	// Snapshot, unless nil, stores how the files stand.
	Snapshot func(*db.Tx) error
}

// Prepare makes a block's directory ready for its next turn. It is the one step
// before a prompt that may be slow: call it off the writer, with a ctx that a stop ends.
// Explain turns its error into a result.
func (e *Env) Prepare(ctx context.Context, b *blocks.Block) error { return e.PrepareWith(ctx, b, nil) }

// PrepareWith is Prepare with variables for the set-up, which the agent does not get.
func (e *Env) PrepareWith(ctx context.Context, b *blocks.Block, variables map[string]string) error {
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return err
	}
	dir, err := host.Stat(e.WaitForWorker(ctx, b.ID), b.Cwd)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !dir.IsDir {
		return missingCwd(b)
	} else if err != nil {
		return fmt.Errorf("look at its working directory: %w", err)
	}
	if e.Git != nil {
		if err := e.Git.AwaitFiles(ctx, b); err != nil {
			return err
		}
	}
	err = e.Setup.Prepare(e.WaitForWorker(ctx, b.ID), b, variables)
	if failed, ok := errors.AsType[*setup.Failure](err); ok {
		if failed.Lost && b.Kind == blocks.Run {
			return CannotStart(event.CutShort(event.StatusInterrupted, failed.Error()))
		}
		return failure(event.CodeSetupFailed, "%v", failed)
	}
	return err
}

// WaitForWorker returns a context for starting a block's turn. Under it, a
// worker that is silent is waited for, and meanwhile the block says so.
func (e *Env) WaitForWorker(ctx context.Context, blockID string) context.Context {
	return proc.WaitForHost(ctx, func(silent bool) {
		var why *event.Reason
		if silent {
			why = &event.Reason{Code: event.ReasonWorkerSilent, Message: "Its worker does not answer. The agent starts when it does."}
		}
		// If this is not stored, only the explanation is missing.
		_ = e.DB.Write(func(tx *db.Tx) error {
			return e.Blocks.Edit(tx, blockID, func(b *blocks.Block) { b.SetDelay(why) })
		})
	})
}
