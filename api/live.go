package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/event"
)

// keepAliveAfter keeps proxies from closing a quiet stream.
const keepAliveAfter = 15 * time.Second

// lastPing ends a stream that would otherwise end on spaces, which are not JSON.
// It has no newline, so a client that takes only whole lines never sees it.
const lastPing = `{"type":"ping"}`

// liveStream is NDJSON that waits for more. Its keep-alive is a space, which begins the next line: clients
// that parse every line would fail on an empty one, and take one of a new type for an event or a change.
type liveStream struct {
	out    stream
	quiet  *time.Timer
	padded bool // spaces have begun a line
}

// followed is streamed, for NDJSON that waits for more.
func (s *server) followed(write func(context.Context, *liveStream) error) *huma.StreamResponse {
	return s.streamed(ndjsonType, func(ctx context.Context, out stream) error {
		live := &liveStream{out: out, quiet: time.NewTimer(keepAliveAfter)}
		defer live.quiet.Stop()
		if err := write(ctx, live); err != nil || !live.padded {
			return err
		}
		return live.send([]byte(lastPing))
	})
}

// send writes whole lines.
func (s *liveStream) send(lines []byte) error {
	s.quiet.Reset(keepAliveAfter)
	s.padded = false
	return s.out.send(lines)
}

func (s *liveStream) line(value any) error { return s.send(append(event.JSON(value), '\n')) }

// await sends what has been written, and waits for more to write.
func (s *liveStream) await(ctx context.Context, wake <-chan struct{}) error {
	for {
		if err := http.NewResponseController(s.out.ResponseWriter).Flush(); err != nil {
			return err
		}
		select {
		case <-wake:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.quiet.C:
			s.quiet.Reset(keepAliveAfter)
			s.padded = true
			if err := s.out.send([]byte{' '}); err != nil {
				return err
			}
		}
	}
}
