package testkit

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"nhooyr.io/websocket"

	"github.com/belay/belay/internal/event"
)

// Socket is a WebSocket client. It reads only when it is asked to.
type Socket struct {
	Conn *websocket.Conn
	// Events and Deltas hold all that has been read.
	Events Events
	Deltas []Frame

	t testing.TB
}

// Frame is a message from the server. Its type decides which fields are set.
type Frame struct {
	Type    string   `json:"type"`
	BlockID string   `json:"block_id"`
	Events  Events   `json:"events"`
	Item    string   `json:"item"`
	Kind    string   `json:"kind"`
	Text    string   `json:"text"`
	Replace bool     `json:"replace"`
	Changed []Block  `json:"changed"`
	Deleted []string `json:"deleted"`
	Code    string   `json:"code"`
	Detail  string   `json:"detail"`
}

// Dial opens the WebSocket, with a query such as "block_id=ID&after=3", or none.
func (c *Client) Dial(query string) *Socket {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + c.Token}}}
	conn, _, err := websocket.Dial(ctx, c.URL+"/api/v1/ws?"+query, options) //nolint:bodyclose // the connection owns it
	require.NoError(c.t, err)
	conn.SetReadLimit(-1)
	s := &Socket{Conn: conn, t: c.t}
	c.t.Cleanup(s.Drop)
	return s
}

// Drop cuts the connection without a word.
func (s *Socket) Drop() { _ = s.Conn.CloseNow() }

// Send sends a message.
func (s *Socket) Send(message any) {
	s.t.Helper()
	require.NoError(s.t, s.Conn.Write(s.t.Context(), websocket.MessageText, event.JSON(message)))
}

// Until reads until a frame meets a condition, and returns that frame.
func (s *Socket) Until(what string, condition func(Frame) bool) Frame {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	defer cancel()
	for {
		_, data, err := s.Conn.Read(ctx)
		require.NoError(s.t, err, "waiting for %s", what)
		var frame Frame
		require.NoError(s.t, json.Unmarshal(data, &frame), "%.2000s", data)
		if s.Events = append(s.Events, frame.Events...); frame.Type == "delta" {
			s.Deltas = append(s.Deltas, frame)
		}
		if condition(frame) {
			return frame
		}
	}
}

// UntilEvent reads until a frame brings an event of a type.
func (s *Socket) UntilEvent(kind event.Type) event.Event {
	s.t.Helper()
	return s.Until("a "+string(kind)+" event", func(f Frame) bool { return len(f.Events.OfType(kind)) > 0 }).Events.OfType(kind)[0]
}

// UntilBlock reads until the feed has a change of a block that meets a condition.
func (s *Socket) UntilBlock(id, what string, condition func(Block) bool) Block {
	s.t.Helper()
	wanted := func(b Block) bool { return b.ID == id && condition(b) }
	changed := s.Until(what, func(f Frame) bool { return slices.ContainsFunc(f.Changed, wanted) }).Changed
	return changed[slices.IndexFunc(changed, wanted)]
}

// UntilDraft reads until the deltas of an unfinished item add up to text.
func (s *Socket) UntilDraft(text string) {
	s.t.Helper()
	s.Until("the unfinished text "+text, func(f Frame) bool { return f.Type == "delta" && s.draft(f.Item) == text })
}

func (s *Socket) draft(item string) (text string) {
	for _, delta := range s.Deltas {
		if delta.Item == item && delta.Replace {
			text = delta.Text
		} else if delta.Item == item {
			text += delta.Text
		}
	}
	return text
}
