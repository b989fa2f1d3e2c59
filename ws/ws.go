// Package ws serves the WebSocket: the events and deltas of the blocks that a
// client subscribes to, and the changes to all blocks. A connection holds only
// cursors, and reads on from them as fast as its client takes what it is sent.
package ws

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"nhooyr.io/websocket"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
)

const (
	// A browser cannot set a WebSocket's headers, so it offers its token as a second subprotocol.
	subprotocol   = "belay"
	tokenProtocol = "belay.token."
	// readLimit is the largest message from a client.
	readLimit = 16 << 10
)

// Server serves connections.
type Server struct {
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
}

// Options are what a client can ask for in the URL.
type Options struct {
	// BlockID and After, if set, are a first subscription.
	BlockID string
	After   int64
	// BatchID adds a batch's items to the changes.
	BatchID string
	// Patches asks for only the fields that changed, of a block that the connection has had whole.
	Patches bool
}

// Token returns the token that a browser offered with its handshake, or "".
func Token(r *http.Request) string {
	for offered := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if encoded, ok := strings.CutPrefix(strings.TrimSpace(offered), tokenProtocol); ok {
			token, _ := base64.RawURLEncoding.DecodeString(encoded) // a bad one matches nothing
			return string(token)
		}
	}
	return ""
}

// Serve upgrades a request, whose token, Host and Origin the caller has checked, and serves it to its end.
func (s Server) Serve(w http.ResponseWriter, r *http.Request, options Options) {
	c := &connection{Server: s, patches: options.Patches, woken: make(chan struct{}, 1), followers: map[string]*filestore.Follower{}}
	// Watch first, so that a client which connects and then lists blocks misses nothing.
	c.changes = s.Blocks.Watch(options.BatchID, c.woken)
	defer c.release()

	var err error
	c.socket, err = websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{subprotocol}, CompressionMode: websocket.CompressionDisabled, InsecureSkipVerify: true,
	})
	if err != nil {
		return // Accept has replied
	}
	c.socket.SetReadLimit(readLimit)

	ctx, hangUp := context.WithCancel(r.Context())
	requests, readerDone := make(chan request, 1), make(chan struct{})
	if options.BlockID != "" {
		requests <- request{Type: "subscribe", BlockID: options.BlockID, After: options.After}
	}
	go func() {
		defer close(readerDone)
		defer hangUp()
		read(ctx, c.socket, requests)
	}()
	_ = c.serve(ctx, requests) // whatever ended it, the client reconnects from its own cursor
	hangUp()
	_ = c.socket.CloseNow()
	<-readerDone
}

// request is a message from a client.
type request struct {
	Type    string `json:"type"`
	BlockID string `json:"block_id"`
	After   int64  `json:"after"`

	malformed error
}

func read(ctx context.Context, socket *websocket.Conn, requests chan<- request) {
	for {
		_, data, err := socket.Read(ctx)
		if err != nil {
			return
		}
		var r request
		r.malformed = json.Unmarshal(data, &r)
		select {
		case requests <- r:
		case <-ctx.Done():
			return
		}
	}
}
