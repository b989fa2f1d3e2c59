package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/belay/belay/internal/event"
)

const (
	jsonType   = "application/json"
	ndjsonType = "application/x-ndjson"
)

// stream is a response body that is written as it comes.
type stream struct{ http.ResponseWriter }

// streamed replies 200 with whatever write writes. If write fails, the
// connection is broken off, so that half an answer cannot pass for a whole one.
func (s *server) streamed(contentType string, write func(context.Context, stream) error) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		r, w := humachi.Unwrap(ctx)
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Accel-Buffering", "no") // or nginx holds a stream back
		if err := write(r.Context(), stream{w}); err != nil {
			if r.Context().Err() == nil { // or else the client has left, or the server is stopping
				s.Log.Error().Err(err).Str("path", r.URL.Path).Msg("a reply was broken off")
			}
			panic(http.ErrAbortHandler)
		}
	}}
}

func (s stream) send(data []byte) error {
	_, err := s.Write(data)
	return err
}

// line writes a value as one line of JSON.
func (s stream) line(value any) error { return s.send(append(event.JSON(value), '\n')) }

// download names the file that a browser saves a reply as. The name must need no quoting.
func (s stream) download(name string) {
	s.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}
