package ws

import (
	"context"
	"errors"
	"time"

	"nhooyr.io/websocket"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

const (
	maxSubscriptions = 1024
	// pingAfter keeps proxies from closing a quiet connection.
	pingAfter = 30 * time.Second
)

// connection is the one writer of a socket.
type connection struct {
	Server
	socket    *websocket.Conn
	woken     chan struct{}
	changes   *blocks.Watcher
	patches   bool
	followers map[string]*filestore.Follower
	buffer    []byte
	wroteAt   time.Time
}

func (c *connection) release() {
	c.changes.Close()
	for _, follower := range c.followers {
		follower.Close()
	}
}

func (c *connection) serve(ctx context.Context, requests <-chan request) error {
	quiet := time.NewTicker(pingAfter)
	defer quiet.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case r := <-requests:
			err = c.report(ctx, r.BlockID, c.handle(r))
			wake.Up(c.woken)
		case <-c.woken:
			err = c.round(ctx)
		case <-quiet.C:
			if time.Since(c.wroteAt) > pingAfter/2 {
				c.buffer = nil // a quiet connection needs none
				err = c.write(ctx, []byte(`{"type":"ping"}`))
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) handle(r request) error {
	switch {
	case r.malformed != nil:
		return fault.New(fault.Malformed, "malformed", "the message cannot be read: %v", r.malformed)
	case r.Type == "unsubscribe":
		c.unsubscribe(r.BlockID)
		return nil
	case r.Type != "subscribe":
		return fault.Field("type", "%q is neither subscribe nor unsubscribe", r.Type)
	case r.After < 0:
		return fault.Field("after", "it cannot be negative")
	}
	if _, err := blocks.StateOf(c.DB.Read, r.BlockID); err != nil {
		return err
	}
	c.unsubscribe(r.BlockID)
	if len(c.followers) == maxSubscriptions {
		return fault.New(fault.TooLarge, "too_large", "a connection can have %d subscriptions", maxSubscriptions)
	}
	c.followers[r.BlockID] = c.Files.Follow(r.BlockID, r.After, c.woken)
	return nil
}

func (c *connection) unsubscribe(blockID string) {
	if follower := c.followers[blockID]; follower != nil {
		follower.Close()
		delete(c.followers, blockID)
	}
}

// report tells the client of its own mistake. Any other error ends the connection.
func (c *connection) report(ctx context.Context, blockID string, err error) error {
	mistake, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	return c.write(ctx, event.JSON(struct {
		Type    string `json:"type"`
		Code    string `json:"code"`
		Detail  string `json:"detail"`
		BlockID string `json:"block_id,omitempty"`
	}{"error", mistake.Code, mistake.Detail, blockID}))
}

// round gives each subscription one turn, so that a long replay holds up neither the others nor the changes.
func (c *connection) round(ctx context.Context) error {
	for blockID, follower := range c.followers {
		if err := c.sendNext(ctx, blockID, follower); err != nil {
			return err
		}
	}
	return c.sendChanges(ctx)
}

func (c *connection) sendNext(ctx context.Context, blockID string, follower *filestore.Follower) error {
	lines, err := follower.Next()
	if err != nil {
		return err
	}
	if !lines.Empty() {
		wake.Up(c.woken) // more may follow
		// The id needs no escaping: it is one that the server made.
		c.buffer = append(append(append(c.buffer[:0], `{"type":"events","block_id":"`...), blockID...), `","events":[`...)
		c.buffer = append(lines.AppendList(c.buffer), "]}"...)
		return c.write(ctx, c.buffer)
	}
	for _, delta := range follower.Deltas() {
		if err := c.write(ctx, delta.Message(blockID)); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) write(ctx context.Context, message []byte) error {
	c.wroteAt = time.Now()
	return c.socket.Write(ctx, websocket.MessageText, message)
}
