package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
)

func TestAStreamThatFailsIsBrokenOffAndLogged(t *testing.T) {
	var log strings.Builder
	s := &server{Config: Config{Log: zerolog.New(&log)}}
	fail := func(ctx context.Context) {
		reply := s.streamed(jsonType, func(context.Context, stream) error { return errors.New("the cause") })
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
			reply.Body(humachi.NewContext(nil, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()))
		})
	}
	left, leave := context.WithCancel(t.Context())
	leave()
	fail(left)
	assert.Empty(t, log.String())
	fail(t.Context())
	assert.Contains(t, log.String(), "the cause")
}

func TestAQuietStreamIsKeptAliveAndEveryLineIsJSON(t *testing.T) {
	// A step waits so long, and then writes a line, unless it is zero.
	type step struct {
		after time.Duration
		line  int
	}
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"busy":                   {[]step{{14 * time.Second, 1}, {14 * time.Second, 2}}, "1\n2\n"},
		"quiet":                  {[]step{{0, 1}, {31 * time.Second, 2}}, "1\n  2\n"},
		"woken with nothing new": {[]step{{10 * time.Second, 0}, {10 * time.Second, 1}}, " 1\n"},
		"ends while quiet":       {[]step{{0, 1}, {16 * time.Second, 0}}, "1\n " + `{"type":"ping"}`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reply := httptest.NewRecorder()
				new(server).followed(func(ctx context.Context, out *liveStream) error {
					for _, step := range test.steps {
						wake := make(chan struct{})
						time.AfterFunc(step.after, func() { close(wake) })
						assert.NoError(t, out.await(ctx, wake))
						if step.line > 0 {
							assert.NoError(t, out.line(step.line))
						}
					}
					return nil
				}).Body(humachi.NewContext(nil, httptest.NewRequest(http.MethodGet, "/", nil), reply))
				assert.Equal(t, test.want, reply.Body.String())
			})
		})
	}
}
