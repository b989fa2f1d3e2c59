package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/event"
)

type sendCommand struct {
	Block string   `arg:"" help:"A session's id, the beginning of it, or its name."`
	Text  []string `arg:"" optional:"" help:"The message (default: stdin). A lone - among its words stands for stdin."`
	Mode  string   `enum:"queue,steer,now" default:"queue" help:"queue it, steer the running turn, or cancel that and run it now."`
	At    string   `aliases:"not-before" placeholder:"TIME" help:"Send it later: after a duration such as 90m, at the next 03:00, or at 2030-01-31T03:00."`
	Wait  *bool    `negatable:"" help:"Wait for the answer, as is the default without --at. Otherwise print the message's id."`
	Format
	Server
}

type message struct {
	blocks.Message
	Reason *event.Reason `json:"reason"`
}

func (s *sendCommand) Run() error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	ctx := context.Background()
	id, err := c.findBlock(ctx, s.Block)
	if err != nil {
		return err
	}
	text, err := readText(s.Text)
	if err != nil {
		return err
	}
	body := map[string]any{"id": blocks.NewID(), "text": text, "mode": s.Mode}
	if s.At != "" {
		at, err := parseLater(s.At, time.Now())
		if err != nil {
			return exit(exitRefused, "--at: %v", err)
		}
		body["not_before"] = at
	}
	path, wait := "/blocks/"+id+"/messages", *cmp.Or(s.Wait, new(s.At == ""))
	if wait {
		path += "?wait=true"
	}
	sent, err := callAcrossRestarts[message](ctx, c, http.MethodPost, path, body)
	switch {
	case err != nil:
		return err
	case wait && sent.value.Reason == nil:
		return c.conclude(ctx, sent.value.Result, s.Format, sent)
	case s.JSON:
		err = emitJSON(sent)
	case !wait:
		if at := sent.value.NotBefore; at != nil {
			note("It goes on %s.", localTime(*at))
		}
		err = emitLine(sent.value.ID)
	}
	if err == nil && sent.value.Reason != nil {
		err = exit(exitNeedsPerson, "%s. See it at %s/", withUntil(strings.TrimSuffix(sent.value.Reason.Message, "."), sent.value.Reason.Until), c.URL)
	}
	return err
}

type stopCommand struct {
	IDs []string `arg:"" name:"id" help:"Sessions, runs or batches."`
	Format
	Server
}

// Run stops all that it can, and returns the first failure.
func (s *stopCommand) Run() (failure error) {
	c, err := s.connect()
	if err != nil {
		return err
	}
	for _, given := range s.IDs {
		reply, summary, err := c.stop(context.Background(), given)
		if err == nil && s.JSON {
			err = emitJSON(reply)
		} else if err == nil {
			err = emitLine(summary)
		}
		if err != nil && failure != nil {
			note("%v", err)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// stop tries exact ids first, so that a block's name never stands in for a batch's id.
func (c *client) stop(ctx context.Context, given string) (reply any, summary string, err error) {
	batch, err := call[batches.Batch](ctx, c, http.MethodPost, "/batches/"+url.PathEscape(given)+"/cancel", nil)
	if !isNotFound(err) {
		return batch, batch.value.ID + " " + string(batch.value.State), err
	}
	id, err := c.findBlock(ctx, given)
	if err != nil {
		return nil, "", err
	}
	b, err := call[blocks.Block](ctx, c, http.MethodPost, "/blocks/"+id+"/stop", nil)
	return b, id + " " + stateOf(b.value), err
}
