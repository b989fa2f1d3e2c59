package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
)

type listCommand struct {
	Kind      string `placeholder:"session|run" help:"Only this kind."`
	State     string `placeholder:"STATE" help:"Only those that are queued, running, needs_input, waiting, idle or done."`
	Attention bool   `help:"Only those that need a person."`
	Archived  bool   `help:"Archived ones too."`
	Batch     string `placeholder:"ID" help:"The runs of this batch."`
	Batches   bool   `help:"List batches."`
	Limit     int    `short:"n" default:"100" help:"The newest this many, up to 1000."`
	Format
	Server
}

type batchList struct {
	Batches    []batches.Batch `json:"batches"`
	NextCursor *string         `json:"next_cursor"`
}

func (l *listCommand) Run() error {
	c, err := l.connect()
	if err != nil {
		return err
	}
	query := url.Values{"limit": {strconv.Itoa(l.Limit)}}
	if l.Batches {
		return list(c, "/batches?"+query.Encode(), l.Format, batchList.table)
	}
	if l.Batch != "" { // which may be the id that it was given
		batch, err := call[batches.Batch](context.Background(), c, http.MethodGet, "/batches/"+url.PathEscape(l.Batch), nil)
		if err != nil {
			return err
		}
		query.Set("batch_id", batch.value.ID)
	}
	for name, value := range map[string]string{"kind": l.Kind, "state": l.State} {
		if value != "" {
			query.Set(name, value)
		}
	}
	query.Set("attention", strconv.FormatBool(l.Attention))
	if l.Archived {
		query.Set("archived", "any")
	}
	return list(c, "/blocks?"+query.Encode(), l.Format, blockList.table)
}

func list[Page any](c *client, path string, format Format, table func(Page) (rows [][]string, more bool)) error {
	page, err := call[Page](context.Background(), c, http.MethodGet, path, nil)
	if err != nil {
		return err
	} else if format.JSON {
		return emitJSON(page)
	}
	rows, more := table(page.value)
	if more {
		defer note("There are older ones: raise --limit.")
	}
	return emitTable(rows)
}

func (l blockList) table() ([][]string, bool) {
	rows := [][]string{{"ID", "KIND", "AGENT", "STATE", "COST", "NAME"}}
	for _, b := range l.Blocks {
		rows = append(rows, []string{b.ID, string(b.Kind), b.Agent, stateOf(b), dollars(b.Usage.Subtree), withReason(b.Name, b.Reason)})
	}
	return rows, l.NextCursor != nil
}

func (l batchList) table() ([][]string, bool) {
	rows := [][]string{{"ID", "STATE", "FINISHED", "OK", "COST", "NAME"}}
	for _, b := range l.Batches {
		rows = append(rows, []string{
			b.ID, string(b.State), fmt.Sprintf("%d/%d", finished(b), b.Total), strconv.Itoa(b.Counts.OK), dollars(b.Usage), withReason(b.Name, b.Reason),
		})
	}
	return rows, l.NextCursor != nil
}

func stateOf(b blocks.Block) string {
	if b.State.Settled() && b.Result != nil && (b.Kind == blocks.Run || b.Result.Status != event.StatusOK) {
		return fmt.Sprintf("%s (%s)", b.State, b.Result.Status)
	}
	return string(b.State)
}

func withReason(name string, reason *event.Reason) string {
	if reason == nil {
		return name
	}
	return name + " — " + withUntil(reason.Message, reason.Until)
}
