package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
)

const (
	apiPrefix = "/api/v1"
	// A command that has work on a server waits this long for it to come back.
	reconnectFor   = time.Minute
	reconnectEvery = 250 * time.Millisecond
	dialTimeout    = 10 * time.Second
)

// client speaks to one server. Its paths are below /api/v1.
type client struct {
	address
	server Server
	http   *http.Client
}

func (s Server) connect() (*client, error) {
	a, err := s.locate()
	return &client{address: a, server: s, http: a.client()}, err
}

// notFound is the server's 404.
type notFound struct{ error }

func (e notFound) Unwrap() error { return e.error }

func isNotFound(err error) bool {
	_, ok := errors.AsType[notFound](err)
	return ok
}

// open makes a request, and returns the body of a successful reply.
func (c *client) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var payload []byte
	if body != nil {
		payload = event.JSON(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+apiPrefix+path, bytes.NewReader(payload))
	if err != nil {
		return nil, refused(err)
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.lost(cmp.Or(errors.Unwrap(err), err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, explain(response)
}

func (c *client) lost(cause error) error {
	return exit(exitNoServer, "the server at %s does not answer: %v", c.URL, cause)
}

func explain(response *http.Response) error {
	var problem struct{ Detail string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&problem) // a proxy's error is not JSON
	detail := cmp.Or(problem.Detail, "the server answered "+response.Status)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return exit(exitRefused, "the server refused the token: set BELAY_TOKEN to the one that it was started with")
	case status == http.StatusNotFound:
		return notFound{exit(exitRefused, "%s", detail)}
	case status < http.StatusInternalServerError:
		return exit(exitRefused, "%s", detail)
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return exit(exitNoServer, "%s", detail)
	default:
		return exit(exitFailed, "%s", detail)
	}
}

func (c *client) read(ctx context.Context, method, path string, body any) ([]byte, error) {
	reply, err := c.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	data, err := io.ReadAll(reply)
	if err != nil {
		return nil, c.lost(err)
	}
	return data, nil
}

// decoded is a reply, which encodes as it came, with any fields that this version does not know.
type decoded[T any] struct {
	value T
	raw   json.RawMessage
}

func (d decoded[T]) MarshalJSON() ([]byte, error) { return d.raw, nil }

func call[T any](ctx context.Context, c *client, method, path string, body any) (reply decoded[T], err error) {
	if reply.raw, err = c.read(ctx, method, path, body); err == nil && json.Unmarshal(reply.raw, &reply.value) != nil {
		err = exit(exitFailed, "what answers at %s is not a Belay server", c.URL)
	}
	return reply, err
}

// callAcrossRestarts is call, for a request that is safe to repeat while the server restarts.
func callAcrossRestarts[T any](ctx context.Context, c *client, method, path string, body any) (reply decoded[T], err error) {
	err = c.repeatWhileAway(ctx, func() (err error) {
		reply, err = call[T](ctx, c, method, path, body)
		return err
	})
	return reply, err
}

// repeatWhileAway repeats a step that finds no server, and looks for that again each time.
func (c *client) repeatWhileAway(ctx context.Context, step func() error) error {
	var awaySince time.Time
	for {
		began := time.Now()
		err := step()
		if !hasStatus(err, exitNoServer) || ctx.Err() != nil {
			return err
		}
		// A step that outlasts any attempt to connect did reach the server, so this absence is a new one.
		if awaySince.IsZero() || time.Since(began) > 2*dialTimeout {
			awaySince = time.Now()
			note("%v; trying again for a minute", err)
		}
		if time.Since(awaySince) > reconnectFor {
			return err
		}
		time.Sleep(reconnectEvery)
		if again, err := c.server.connect(); err == nil {
			c.http.CloseIdleConnections()
			*c = *again
		}
	}
}

// findBlock returns the id of the block with this id or the run that was given it,
// or else of the one recent block with this name or an id that begins so.
func (c *client) findBlock(ctx context.Context, given string) (string, error) {
	_, missing := c.read(ctx, http.MethodGet, "/blocks/"+url.PathEscape(given), nil)
	if !isNotFound(missing) || given == "" {
		return url.PathEscape(given), missing
	}
	if run, err := call[blocks.Block](ctx, c, http.MethodGet, "/runs/"+url.PathEscape(given), nil); !isNotFound(err) {
		return run.value.ID, err
	}
	list, err := call[blockList](ctx, c, http.MethodGet, "/blocks?limit=1000", nil)
	if err != nil {
		return "", err
	}
	var found []string
	for _, b := range list.value.Blocks {
		if b.Name == given || len(given) >= 3 && strings.HasPrefix(b.ID, given) {
			found = append(found, b.ID)
		}
	}
	if len(found) == 0 {
		return "", missing
	} else if len(found) > 1 {
		return "", exit(exitRefused, "%q could be any of %s", given, strings.Join(found[:min(len(found), 10)], ", "))
	}
	return found[0], nil
}

type blockList struct {
	Blocks     []blocks.Block `json:"blocks"`
	NextCursor *string        `json:"next_cursor"`
}
