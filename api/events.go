package api

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/ws"
)

// eventList documents a page of events. They are sent as stored, without being decoded.
type eventList struct {
	Events     []event.Event `json:"events"`
	NextCursor *string       `json:"next_cursor" doc:"Goes on in the same direction: forwards with after, and otherwise backwards."`
}

type eventQuery struct {
	BlockPath
	After  int64  `query:"after" default:"-1" minimum:"-1" doc:"Start after this seq. Without it, the page ends at before, or is the newest."`
	Before int64  `query:"before" minimum:"1" doc:"End before this seq."`
	Limit  int64  `query:"limit" default:"200" minimum:"1" maximum:"10000"`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
	Follow bool   `query:"follow" doc:"Stream from there on, as NDJSON."`
	Until  string `query:"until" enum:"result" doc:"End the stream at the next result. Without after, that is the result of the latest turn."`
	Deltas bool   `query:"deltas" doc:"Add the WebSocket's delta messages to the stream."`
}

type socketQuery struct {
	BlockID string `query:"block_id" doc:"Subscribe to this block at once."`
	After   int64  `query:"after" minimum:"0"`
	BatchID string `query:"batch_id" doc:"Also report the changes to this batch's items."`
	Patches bool   `query:"patches" doc:"Once a block has been sent whole, send only its fields that change."`
}

type blobPath struct {
	Key string `path:"key"`
}

func (s *server) eventRoutes() {
	handle(s, route{
		id: "listEvents", method: http.MethodGet, path: "/blocks/{id}/events", summary: "Read or follow a block's events",
		responses: pageOrStream[eventList, event.Event](s),
	}, s.listEvents)

	handle(s, route{
		id: "getBlob", method: http.MethodGet, path: "/blobs/{key}", summary: "Get an attachment, or the whole of a large field",
		responses: map[string]*huma.Response{"200": content("Its bytes", "*/*", &huma.Schema{Type: huma.TypeString, Format: "binary"})},
	}, s.getBlob)

	handle(s, route{id: "openSocket", method: http.MethodGet, path: "/ws", status: http.StatusSwitchingProtocols, summary: "Open the WebSocket"},
		func(_ context.Context, in *socketQuery) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humachi.Unwrap(ctx)
				ws.Server{DB: s.DB, Files: s.Files, Blocks: s.Blocks}.Serve(w, r, ws.Options(*in))
			}}, nil
		})
}

// span returns the events that a query asks for, as those that follow after and do not pass upTo.
func (q *eventQuery) span(last int64) (after, upTo int64, next *string) {
	upTo = last
	if q.Before > 0 {
		upTo = min(last, q.Before-1)
	}
	if q.After < 0 {
		after = max(0, upTo-q.Limit)
		if after > 0 {
			next = new(strconv.FormatInt(-(after + 1), 10))
		}
		return after, upTo, next
	}
	if upTo-q.After > q.Limit {
		upTo = q.After + q.Limit
		next = new(strconv.FormatInt(upTo, 10))
	}
	return q.After, upTo, next
}

func (s *server) listEvents(_ context.Context, in *eventQuery) (*huma.StreamResponse, error) {
	b, err := s.Engine.Block(in.ID)
	if err != nil {
		return nil, err
	}
	// A cursor is the next after or, negated, the next before.
	position, err := blocks.Page{Cursor: in.Cursor}.Position(0)
	if err != nil {
		return nil, err
	}
	if position > 0 {
		in.After = position
	} else if position < 0 {
		in.Before = -position
	}
	after, upTo, next := in.span(b.LastSeq)
	if in.Follow {
		return s.followed(func(ctx context.Context, out *liveStream) error { return s.followEvents(ctx, out, b, after, in) }), nil
	}
	return s.streamed(jsonType, func(_ context.Context, out stream) error {
		body, separator := []byte(`{"events":[`), ""
		for lines, err := range filestore.Scan(s.DB.Read, b.ID, after, upTo) {
			if err == nil {
				err = out.send(lines.AppendList(append(body, separator...)))
			}
			if err != nil {
				return err
			}
			body, separator = nil, ","
		}
		return out.send(fmt.Appendf(body, "],\"next_cursor\":%s}\n", event.JSON(next)))
	}), nil
}

func (s *server) followEvents(ctx context.Context, out *liveStream, b *blocks.Block, after int64, in *eventQuery) error {
	wake := make(chan struct{}, 1)
	defer s.Blocks.Notify(b.ID, wake)()
	follower := s.Files.Follow(b.ID, after, wake)
	defer follower.Close()

	// Without after, the results that are already there belong to earlier turns.
	past := after
	if in.After < 0 {
		past = b.LastSeq
	}
	// Once it is over, the stream ends with what the log has.
	over := in.Until != "" && in.After < 0 && b.State.Settled() && b.Result != nil
	for {
		lines, err := follower.Next()
		if err != nil {
			return err
		}
		if result := firstResult(lines, past, in.Until); result > 0 {
			return out.send(lines.Between(0, result).Data)
		}
		if !lines.Empty() {
			if err := out.send(lines.Data); err != nil {
				return err
			}
			continue
		}
		if over {
			return nil
		}
		if over, err = s.hasEnded(b.ID); err != nil {
			return err
		}
		if over {
			follower.Recheck() // its last events may be committed, and not yet announced
		} else if err := awaitEvents(ctx, out, follower, b.ID, in.Deltas, wake); err != nil {
			return err
		}
	}
}

func awaitEvents(ctx context.Context, out *liveStream, follower *filestore.Follower, blockID string, deltas bool, wake <-chan struct{}) error {
	if deltas {
		for _, delta := range follower.Deltas() {
			if err := out.send(append(delta.Message(blockID), '\n')); err != nil {
				return err
			}
		}
	}
	return out.await(ctx, wake)
}

// hasEnded reports whether a block can have no more events.
func (s *server) hasEnded(id string) (bool, error) {
	state, err := blocks.StateOf(s.DB.Read, id)
	if fault.Is(err, fault.NotFound) {
		return true, nil
	}
	return state == blocks.Done, err
}

// firstResult returns the seq of the first result after past, if the stream is to end there, or else 0.
func firstResult(lines filestore.Lines, past int64, until string) int64 {
	if until == "" {
		return 0
	}
	seq := lines.First
	for line := range bytes.Lines(lines.Data) {
		if seq > past && gjson.GetBytes(line, "type").Str == until {
			return seq
		}
		seq++
	}
	return 0
}

// getBlob serves an image as an image, and everything else as text, whatever it looks like.
func (s *server) getBlob(_ context.Context, in *blobPath) (*huma.StreamResponse, error) {
	file, err := filestore.FindBlob(s.DB.Read, in.Key)
	if err != nil {
		return nil, err
	}
	content := file.Open(s.DB.Read, 0)
	head, err := io.ReadAll(io.LimitReader(content, 512))
	contentType := "text/plain; charset=utf-8"
	switch sniffed := http.DetectContentType(head); sniffed {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		contentType = sniffed
	}
	return s.streamed(contentType, func(_ context.Context, out stream) error {
		_, err := io.Copy(out, io.MultiReader(bytes.NewReader(head), content))
		return err
	}), err
}
