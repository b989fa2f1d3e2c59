package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
)

// glimpse is how much of a tool's input or output a line shows.
const glimpse = 200

type tailCommand struct {
	Block  string `arg:"" help:"A block's id, the beginning of it, or its name."`
	Lines  int64  `short:"n" default:"50" help:"Begin this many events from the end."`
	After  *int64 `placeholder:"SEQ" help:"Begin after this event; 0 for the whole log."`
	Follow bool   `short:"f" help:"Go on printing events as they come, until a run is done."`
	Format
	Server
}

func (t *tailCommand) Run() error {
	c, err := t.connect()
	if err != nil {
		return err
	}
	ctx := context.Background()
	id, err := c.findBlock(ctx, t.Block)
	if err != nil {
		return err
	}
	b, err := call[blocks.Block](ctx, c, http.MethodGet, "/blocks/"+id, nil)
	if err != nil {
		return err
	}
	last := b.value.LastSeq
	seen := max(0, last-max(0, t.Lines))
	if t.After != nil {
		seen = max(0, *t.After)
	}
	return c.repeatWhileAway(ctx, func() error {
		body, err := c.open(ctx, http.MethodGet, fmt.Sprintf("/blocks/%s/events?follow=true&after=%d", id, seen), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		for lines := bufio.NewReader(body); t.Follow || seen < last; {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return c.lost(err)
			}
			seq, err := t.print(line)
			if err != nil {
				return err
			}
			seen = max(seen, seq)
		}
		return nil
	})
}

// print leaves out what keeps the stream alive: spaces before a line, and a line that has no seq.
func (t *tailCommand) print(line []byte) (seq int64, err error) {
	var ev event.Event
	if err := json.Unmarshal(line, &ev); err != nil || ev.Seq == 0 {
		return 0, err
	}
	if t.JSON {
		return ev.Seq, emitLine(strings.TrimSpace(string(line)))
	}
	// Later lines are indented, so that an agent's text cannot pass for another event.
	text := strings.ReplaceAll(inert(strings.TrimSpace(describe(ev))), "\n", "\n"+strings.Repeat(" ", 21))
	return ev.Seq, emitLine(fmt.Sprintf("%s %-11s %s", ev.Time.Local().Format("15:04:05"), ev.Type, text))
}

func describe(ev event.Event) string {
	switch ev.Type {
	case event.TypeToolCall:
		return ev.Name + " " + oneLine(string(ev.Input), glimpse)
	case event.TypeToolResult:
		return oneLine(event.TextFromJSON(string(ev.Output)).String(), glimpse)
	case event.TypeRequest:
		return fmt.Sprintf("%s %s %s %s", ev.RequestID, ev.Kind, ev.Tool, oneLine(string(ev.Input), glimpse))
	case event.TypeRequestResolved, event.TypeDivider:
		return ev.RequestID + " " + string(ev.Outcome)
	case event.TypeSubagent:
		return fmt.Sprintf("%s (%s) %s", ev.Name, ev.BlockID, ev.Status)
	case event.TypeNotice:
		return withUntil(ev.Text.String(), ev.Until)
	case event.TypeResult:
		if ev.Error != nil {
			return fmt.Sprintf("%s: %s", ev.Error.Code, ev.Error.Message)
		} else if ev.Usage != nil && ev.Usage.CostUSD != nil {
			return fmt.Sprintf("%s, %s", ev.Status, dollars(*ev.Usage))
		}
		return string(ev.Status)
	default:
		return ev.Text.String()
	}
}
