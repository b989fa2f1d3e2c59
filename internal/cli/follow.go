package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
)

const pollEvery = 200 * time.Millisecond

// follow shows a batch's progress until it is done or needs a person, and then gives its results.
func (b *batchCommand) follow(c *client, batch batches.Batch) error {
	ctx, done := untilInterrupt()
	defer done()
	path, again := "/batches/"+batch.ID, "belay batch --attach "+batch.ID
	afterCtrlC := fmt.Sprintf("the batch goes on: follow it with `%s`, or end it with `belay stop %s`", again, batch.ID)
	if b.Standalone {
		again, afterCtrlC = fmt.Sprintf("%s --standalone --data-dir %q", again, b.DataDir), "the same command again takes the batch up"
		note("Batch %s: %s, kept in %s.", batch.ID, sizeOf(batch), b.DataDir)
	} else {
		note("Batch %s: %s. Ctrl-C leaves it running.", batch.ID, sizeOf(batch))
	}
	bar := newProgress(batch)
	for batch.State != batches.BatchDone && (!batch.NeedsPerson() || batch.Counts.Running > 0) {
		bar.show(batch)
		time.Sleep(pollEvery)
		reply, err := callAcrossRestarts[batches.Batch](ctx, c, http.MethodGet, path, nil)
		if err != nil {
			bar.finish(batch)
			if ctx.Err() != nil {
				return exit(exitCancelled, "%s", afterCtrlC)
			}
			return err
		}
		batch = reply.value
	}
	bar.finish(batch)
	if err := b.saveResults(ctx, c, path); err != nil {
		return err
	}
	if batch.State == batches.BatchDone {
		b.bookmark.remove()
	}
	return b.conclude(ctx, c, batch, again)
}

func sizeOf(batch batches.Batch) string {
	if batch.Arms == nil {
		return fmt.Sprintf("%d items", batch.Total)
	}
	return fmt.Sprintf("%d trials", batch.Total)
}

// conclude sums a graded batch up, and returns the exit status. again is the command that attaches to the batch.
func (b *batchCommand) conclude(ctx context.Context, c *client, batch batches.Batch, again string) (err error) {
	var report batches.BatchReport
	if batch.Graded || b.Verdicts != (Verdicts{}) {
		if report, err = b.summarise(ctx, c, batch.ID); err != nil {
			return err
		}
	}
	switch {
	case batch.State != batches.BatchDone && batch.Reason.Code == event.CodeBudget:
		return exit(exitNeedsPerson, "%s Use `%s --max-cost-usd N`.", batch.Reason.Message, again)
	case batch.State != batches.BatchDone:
		return exit(exitNeedsPerson, "the batch is paused: %s\nWhen it can go on: %s --resume", batch.Reason.Message, again)
	case b.MinPass != nil:
		return b.checkMinPass(report)
	case batch.Counts.OK < batch.Total && batch.Graded:
		return exit(exitFailed, "%d of %d trials are not ok; `%s --retry` runs again only those that have no verdict", batch.Total-batch.Counts.OK, batch.Total, again)
	case batch.Counts.OK < batch.Total:
		return exit(exitFailed, "%d of %d items are not ok: run those again with `%s --retry`", batch.Total-batch.Counts.OK, batch.Total, again)
	}
	return nil
}

func (b *batchCommand) saveResults(ctx context.Context, c *client, path string) error {
	switch {
	case b.As == "junit":
		path += "/report?format=junit"
	case b.As == "csv" || b.As == "" && !b.JSON && strings.EqualFold(filepath.Ext(b.Output), ".csv"):
		path += "/results?format=csv"
	default:
		path += "/results"
	}
	_, err := c.download(ctx, path, cmp.Or(b.Output, "-"))
	return err
}
