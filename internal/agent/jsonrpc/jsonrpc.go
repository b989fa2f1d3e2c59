// Package jsonrpc keeps the books of a JSON-RPC dialogue in lines of JSON. It
// does no I/O, and its state is plain data, so a driver's Protocol can hold it.
package jsonrpc

import (
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/event"
)

// The error codes that the specification reserves.
const (
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
)

// Writer takes whole lines for the other side. An agent.Sink is one.
type Writer interface {
	Write(line []byte)
}

// Conn is our side of a dialogue. The zero value is ready to use.
type Conn struct {
	// Bare leaves out the "jsonrpc" member, for a peer that does the same.
	Bare   bool  `json:"Bare"`
	LastID int64 `json:"LastID"`
	// Pending holds the method of each call that has no response yet, by its id.
	Pending map[int64]string `json:"Pending"`
}

// Kind says what a line is.
type Kind int

// The kinds of line.
const (
	Invalid      Kind = iota // not JSON-RPC, or a response to no pending call
	Request                  // the peer's call, which needs Reply or Refuse
	Notification             // needs no answer
	Response                 // the outcome of one of our calls
)

// Message is a line from the peer.
type Message struct {
	Kind Kind
	// Method is, for a response, the method that we called.
	Method string
	// ID is a request's id, as JSON. The peer's ids may overlap ours.
	ID string
	// CallID is, for a response, what Call returned.
	CallID int64
	Params gjson.Result
	Result gjson.Result
	// Error is set for a response that failed.
	Error *Error
}

// Error is the peer's reason for failing a call.
type Error struct {
	Code    int64
	Message string
	Data    gjson.Result
}

// Read classifies a line. A response settles its call.
func (c *Conn) Read(line string) Message {
	if !jsonscan.Valid(line) {
		return Message{}
	}
	var message Message
	var id, failure gjson.Result
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			id = value
		case "method":
			message.Method = value.Str
		case "params":
			message.Params = value
		case "result":
			message.Result = value
		case "error":
			failure = value
		}
		return true
	})

	switch {
	case message.Method == "":
		return c.settle(id, message.Result, failure)
	case id.Type == gjson.Number || id.Type == gjson.String:
		message.Kind, message.ID = Request, id.Raw
	default:
		message.Kind = Notification
	}
	return message
}

func (c *Conn) settle(id, result, failure gjson.Result) Message {
	method, pending := c.Pending[id.Int()]
	if !pending || !result.Exists() && !failure.IsObject() {
		return Message{}
	}
	delete(c.Pending, id.Int())
	response := Message{Kind: Response, Method: method, CallID: id.Int(), Result: result}
	if failure.IsObject() {
		response.Error = &Error{
			Code:    failure.Get("code").Int(),
			Message: failure.Get("message").String(),
			Data:    failure.Get("data"),
		}
	}
	return response
}

// Call sends a request, and returns its id. Nil params are left out.
func (c *Conn) Call(out Writer, method string, params any) int64 {
	if c.Pending == nil {
		c.Pending = map[int64]string{}
	}
	c.LastID++
	c.Pending[c.LastID] = method
	c.send(out, envelope{ID: strconv.AppendInt(nil, c.LastID, 10), Method: method, Params: params})
	return c.LastID
}

// Notify sends a notification. Nil params are left out.
func (c *Conn) Notify(out Writer, method string, params any) {
	c.send(out, envelope{Method: method, Params: params})
}

// Reply answers the request whose Message.ID was id.
func (c *Conn) Reply(out Writer, id string, result any) {
	c.send(out, envelope{ID: json.RawMessage(id), Result: event.JSON(result)})
}

// Refuse fails the request whose Message.ID was id.
func (c *Conn) Refuse(out Writer, id string, code int, message string) {
	c.send(out, envelope{ID: json.RawMessage(id), Error: map[string]any{"code": code, "message": message}})
}

// Awaits reports whether a call of this method has no response yet.
func (c *Conn) Awaits(method string) bool {
	for _, called := range c.Pending {
		if called == method {
			return true
		}
	}
	return false
}

type envelope struct {
	Version string          `json:"jsonrpc,omitempty"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   any             `json:"error,omitempty"`
}

func (c *Conn) send(out Writer, message envelope) {
	if !c.Bare {
		message.Version = "2.0"
	}
	out.Write(append(event.JSON(message), '\n'))
}
