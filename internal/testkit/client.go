package testkit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// Client speaks to a server's API. Its paths are below /api/v1. A method that
// returns no Response fails the test unless the request succeeds.
type Client struct {
	URL   string // with the base path, without /api/v1
	Token string
	HTTP  *http.Client

	t testing.TB
}

func (c *Client) connect(url, token string) {
	if c.HTTP == nil { // a restart changes nothing, and may race with requests
		c.HTTP = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	}
	if c.URL != url || c.Token != token {
		c.URL, c.Token = url, token
	}
}

// For returns the same client for use in a subtest.
func (c *Client) For(t testing.TB) *Client {
	other := *c
	other.t = t
	return &other
}

// Response is a reply, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	t testing.TB
}

// Expect fails the test unless the reply has this status.
func (r Response) Expect(status int) Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%.2000s", r.Body)
	return r
}

// Into decodes the body.
func (r Response) Into(value any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.Body, value), "%.2000s", r.Body)
}

// Field returns a part of the body, by its gjson path.
func (r Response) Field(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// Block decodes a successful reply that is a block.
func (r Response) Block() (b Block) {
	r.t.Helper()
	require.Less(r.t, r.Status, http.StatusMultipleChoices, "%s", r.Body)
	r.Into(&b)
	return b
}

// Message decodes a successful reply that is a message.
func (r Response) Message() (m Message) {
	r.t.Helper()
	require.Less(r.t, r.Status, http.StatusMultipleChoices, "%s", r.Body)
	r.Into(&m)
	return m
}

// Problem decodes an error reply, which must have this status.
func (r Response) Problem(status int) (p Problem) {
	r.t.Helper()
	r.Expect(status).Into(&p)
	require.NotEmpty(r.t, p.Code, "%s", r.Body)
	return p
}

// NewRequest returns a request with the token. A body that is a string or bytes is sent as it is.
func (c *Client) NewRequest(method, path string, body any) *http.Request {
	c.t.Helper()
	var content io.Reader
	switch body := body.(type) {
	case nil:
	case string:
		content = strings.NewReader(body)
	case []byte:
		content = bytes.NewReader(body)
	default:
		content = bytes.NewReader(event.JSON(body))
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+"/api/v1"+path, content)
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	return request
}

// Try makes a request without failing the test, and so may be called from any goroutine.
func (c *Client) Try(request *http.Request) (Response, error) {
	response, err := c.HTTP.Do(request)
	if err != nil {
		return Response{t: c.t}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: body, t: c.t}, err
}

// Do makes a request.
func (c *Client) Do(method, path string, body any) Response {
	c.t.Helper()
	response, err := c.Try(c.NewRequest(method, path, body))
	require.NoError(c.t, err)
	return response
}

// Get makes a GET request.
func (c *Client) Get(path string) Response { c.t.Helper(); return c.Do(http.MethodGet, path, nil) }

// Post makes a POST request.
func (c *Client) Post(path string, body any) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// PostAside makes a POST request in the background. Its reply has no status if the server died under it.
func (c *Client) PostAside(path string, body any) <-chan Response {
	c.t.Helper()
	request, replied := c.NewRequest(http.MethodPost, path, body), make(chan Response, 1)
	go func() {
		response, _ := c.Try(request)
		replied <- response
	}()
	return replied
}

// Patch makes a PATCH request.
func (c *Client) Patch(path string, body any) Response {
	c.t.Helper()
	return c.Do(http.MethodPatch, path, body)
}

// Delete makes a DELETE request.
func (c *Client) Delete(path string) Response {
	c.t.Helper()
	return c.Do(http.MethodDelete, path, nil)
}

// NewBlock makes a session, and returns its id. Unless settings say otherwise it works in the sandbox's Work.
func (c *Client) NewBlock(settings JSON) string {
	c.t.Helper()
	if settings == nil {
		settings = JSON{}
	}
	return c.Post("/blocks", settings).Expect(http.StatusCreated).Block().ID
}

// Block returns a block as it is now.
func (c *Client) Block(id string) Block { c.t.Helper(); return c.Get("/blocks/" + id).Block() }

// Send sends a message, and returns its id without waiting.
func (c *Client) Send(blockID, text string) string {
	c.t.Helper()
	return c.Post("/blocks/"+blockID+"/messages", JSON{"text": text}).Expect(http.StatusAccepted).Message().ID
}

// Ask sends a message, and returns its result. It fails the test if a person is needed first.
func (c *Client) Ask(blockID, text string) event.Result {
	c.t.Helper()
	return *c.Post("/blocks/"+blockID+"/messages?wait=true", JSON{"text": text}).Expect(http.StatusOK).Message().Result
}

// Messages returns a block's first thousand messages.
func (c *Client) Messages(blockID string) []Message {
	c.t.Helper()
	var page struct{ Messages []Message }
	c.Get("/blocks/" + blockID + "/messages?limit=1000").Expect(http.StatusOK).Into(&page)
	return page.Messages
}

// Answer decides a request: allow, allow_always or deny.
func (c *Client) Answer(blockID, requestID, decision string) Block {
	c.t.Helper()
	return c.Post("/blocks/"+blockID+"/requests/"+requestID, JSON{"decision": decision}).Block()
}

// Control posts cancel or stop to a block, and returns it once that has taken effect.
func (c *Client) Control(blockID, verb string) Block {
	c.t.Helper()
	return c.Post("/blocks/"+blockID+"/"+verb, nil).Expect(http.StatusOK).Block()
}

// Events returns a block's whole log, and checks that it has no gap.
func (c *Client) Events(blockID string) Events {
	c.t.Helper()
	const limit = 10000
	var all Events
	for {
		var page struct{ Events Events }
		c.Get(fmt.Sprintf("/blocks/%s/events?after=%d&limit=%d", blockID, len(all), limit)).Expect(http.StatusOK).Into(&page)
		for _, ev := range page.Events {
			if all = append(all, ev); ev.Seq != int64(len(all)) {
				c.t.Fatalf("event %d has the seq %d", len(all), ev.Seq)
			}
		}
		if len(page.Events) < limit {
			return all
		}
	}
}

// WaitResult waits until a message is done, and returns its result.
func (c *Client) WaitResult(blockID, messageID string) event.Result {
	c.t.Helper()
	return *c.Get("/blocks/" + blockID + "/messages/" + url.PathEscape(messageID) + "?wait=done").Expect(http.StatusOK).Message().Result
}

// WaitSettled waits until a block and its subtree have nothing more to do.
func (c *Client) WaitSettled(id string) Block {
	c.t.Helper()
	return c.Get("/blocks/" + id + "?wait=done").Expect(http.StatusOK).Block()
}

// WaitBlock waits until a block meets a condition.
func (c *Client) WaitBlock(id, what string, condition func(Block) bool) (b Block) {
	c.t.Helper()
	if !eventually(Patience, func() bool { b = c.Block(id); return condition(b) }) {
		c.t.Fatalf("gave up waiting for %s: %.2000s\n%.4000s", what, event.JSON(b), c.Get("/blocks/"+id+"/events?limit=10").Body)
	}
	return b
}

// WaitState waits until a block is in a state.
func (c *Client) WaitState(id, state string) Block {
	c.t.Helper()
	return c.WaitBlock(id, "the state "+state, func(b Block) bool { return b.State == state })
}

// WaitRequest waits until a block has an open request, and returns its first.
func (c *Client) WaitRequest(id string) event.Event {
	c.t.Helper()
	b := c.Get("/blocks/" + id + "?wait=true").Block()
	if len(b.Requests) == 0 {
		c.t.Fatalf("no request came: %.2000s\n%.4000s", event.JSON(b), c.Get("/blocks/"+id+"/events?limit=10").Body)
	}
	return b.Requests[0]
}

// WaitEvent waits until a block's log has an event of a type whose JSON contains text, and returns the first.
func (c *Client) WaitEvent(id string, kind event.Type, text string) (found event.Event) {
	c.t.Helper()
	c.WaitBlock(id, fmt.Sprintf("a %s event with %q", kind, text), func(Block) bool {
		events := c.Events(id).OfType(kind)
		i := slices.IndexFunc(events, func(ev event.Event) bool { return bytes.Contains(event.JSON(ev), []byte(text)) })
		if i >= 0 {
			found = events[i]
		}
		return i >= 0
	})
	return found
}
