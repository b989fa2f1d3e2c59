package compat

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"nhooyr.io/websocket"

	"github.com/belay/belay/internal/testkit"
)

// shapeOf returns the place and the type of each value in a JSON document, but for nulls.
func shapeOf(place string, document gjson.Result) (lines []string) {
	switch {
	case document.IsArray():
		lines = append(lines, place+" is a list")
		for _, element := range document.Array() {
			lines = append(lines, shapeOf(place+"[]", element)...)
		}
	case document.IsObject():
		for name, member := range document.Map() {
			lines = append(lines, shapeOf(place+"."+name, member)...)
		}
	case document.IsBool():
		lines = append(lines, place+" is a boolean")
	case document.Type != gjson.Null:
		lines = append(lines, place+" is a "+strings.ToLower(document.Type.String()))
	}
	return lines
}

// readUntil reads frames, and returns the first for which a gjson query such as type=="ping" holds, and all that it read.
func readUntil(t *testing.T, socket *testkit.Socket, query string) (found gjson.Result, read []gjson.Result) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for !found.Exists() {
		_, frame, err := socket.Conn.Read(ctx)
		require.NoError(t, err, "waiting for a frame with %s", query)
		read = append(read, gjson.ParseBytes(frame))
		found = gjson.Get("["+string(frame)+"]", "#("+query+")")
	}
	return found, read
}

// frameSurface sends each kind of frame, as a browser would, and returns the shape of each kind that comes back.
func frameSurface(t *testing.T, s *testkit.Server) (lines []string) {
	offered := []string{"belay", "belay.token." + base64.RawURLEncoding.EncodeToString([]byte(s.Token))}
	browser, _, err := websocket.Dial(t.Context(), s.URL+"/api/v1/ws", &websocket.DialOptions{Subprotocols: offered}) //nolint:bodyclose // the connection owns it
	require.NoError(t, err)
	lines = append(lines, "frame subprotocol "+browser.Subprotocol())
	require.NoError(t, browser.CloseNow())

	socket := s.Dial("")
	note := func(query string) gjson.Result {
		frame, _ := readUntil(t, socket, query)
		lines = append(lines, shapeOf("frame "+frame.Get("type").Str, frame)...)
		return frame
	}
	id := s.NewBlock(testkit.JSON{"agent": "demo"})
	note(`changed.0.id=="` + id + `"`)
	s.Ask(id, "say hello")
	socket.Send(testkit.JSON{"type": "subscribe", "block_id": id, "after": 1})
	lines = append(lines, "frame subscribe after 1 begins at "+note(`type=="events"`).Get("events.0.seq").Raw)
	s.Send(id, "count 1000")
	note(`type=="delta"`)

	socket.Send(testkit.JSON{"type": "unsubscribe", "block_id": id})
	socket.Send(testkit.JSON{"type": "subscribe", "block_id": "none"})
	lines = append(lines, "frame error for an unknown block is "+note(`type=="error"`).Get("code").Str)
	s.Control(id, "stop")
	s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
	deleted, read := readUntil(t, socket, `deleted.0=="`+id+`"`)
	if !slices.ContainsFunc(read, func(frame gjson.Result) bool { return frame.Get("type").Str != "blocks" }) {
		lines = append(lines, "frame unsubscribe ends events and deltas")
	}
	return append(lines, shapeOf("frame blocks.deleted", deleted.Get("deleted"))...)
}

func TestABrokenFrameIsNoticed(t *testing.T) {
	surface := func(frame string) []string { return shapeOf("frame", gjson.Parse(frame)) }
	assertNoticed(t, surface, `{"type":"events","block_id":"b","replace":false,"events":[{"seq":1}],"deleted":[]}`,
		[2]string{"block_id", "block"}, [2]string{`"replace":false,`, ""}, [2]string{":1", `:"1"`}, [2]string{"[]", "null"})
}
