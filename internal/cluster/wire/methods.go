package wire

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/internal/proc"
)

// Method is a request that a worker answers, on the subject of this name. It
// travels as gob, which keeps bytes and paths as they are.
type Method[Request, Reply any] string

// The methods of a host.
const (
	Stat      Method[string, proc.FileInfo]       = "host.stat"
	List      Method[string, []proc.FileInfo]     = "host.list"
	Glob      Method[Paths, []proc.FileInfo]      = "host.glob"
	ReadAt    Method[Range, []byte]               = "host.read"
	WriteAt   Method[Range, None]                 = "host.write"
	Rename    Method[Paths, None]                 = "host.rename"
	Remove    Method[string, None]                = "host.remove"
	RemoveAll Method[string, None]                = "host.removeall" // which the first release lacks
	Run       Method[proc.Command, proc.Captured] = "host.run"
	LookPath  Method[string, string]              = "host.lookpath"
	Getenv    Method[string, string]              = "host.getenv"
)

// The methods for processes, which go by their Spec.ID. Each is safe to repeat.
const (
	// Start returns the pid, or proc.ErrUnreachable from a worker that is leaving.
	Start Method[proc.Spec, int] = "process.start"
	// Attach returns the pid, or proc.ErrGone unless all that follows the cursor, to the exit, is held or yet to come.
	Attach    Method[Position, int] = "process.attach"
	Control   Method[Orders, None]  = "process.control"
	Lingering Method[string, bool]  = "process.lingering"
	// Processes returns the ids of all that run, or whose output is still held.
	Processes Method[None, []string] = "process.list"
	// Release kills a process, and discards its output.
	Release Method[string, None] = "process.release"
)

// None stands for no value, which gob cannot write.
type None bool

// Paths is a directory and a pattern, or an old name and a new.
type Paths struct{ First, Second string }

// Range is a part of a file: Limit bytes to read, or Data to write.
type Range struct {
	Path   string
	Offset int64
	Limit  int
	Data   []byte
}

// Position is a place in a process's output.
type Position struct {
	ID     string
	Cursor uint64
	// Direct says that the server also listens on DirectSubject. An older worker ignores it.
	Direct bool
}

// Orders are what the server has for a process.
type Orders struct {
	ID    string
	Input *proc.Input
	Ack   uint64
	// End terminates it with Grace, or with none kills it.
	End   bool
	Grace time.Duration
}

type request[Value any] struct {
	Value   Value
	Timeout time.Duration
}

type reply[Value any] struct {
	Value Value
	Error *remoteError
}

// remoteError is an error from another machine that errors.Is can still tell.
type remoteError struct {
	Text string
	Kind string // the text of the sentinel that it wraps
}

func (e *remoteError) Error() string        { return e.Text }
func (e *remoteError) Is(target error) bool { return e.Kind == target.Error() }

func newRemoteError(err error) *remoteError {
	if err == nil {
		return nil
	}
	remote := &remoteError{Text: err.Error()}
	for _, kind := range []error{
		proc.ErrNoCommand, proc.ErrNoDir, proc.ErrGone, proc.ErrUnreachable,
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, context.DeadlineExceeded,
	} {
		if errors.Is(err, kind) {
			remote.Kind = kind.Error()
		}
	}
	return remote
}

// Call asks the worker at the other end of conn, which keeps to ctx's deadline too.
func (m Method[Request, Reply]) Call(ctx context.Context, conn *nats.Conn, value Request) (Reply, error) {
	in, out := request[Request]{Value: value}, reply[Reply]{}
	if deadline, ok := ctx.Deadline(); ok {
		in.Timeout = max(time.Until(deadline), 1)
	}
	msg, err := conn.RequestWithContext(ctx, string(m), encode(in))
	if err == nil {
		err = decode(msg.Data, &out)
	}
	if err == nil && out.Error != nil {
		err = out.Error
	}
	return out.Value, err
}

// Handler answers one method's requests.
type Handler struct {
	Subject string
	Answer  func(ctx context.Context, request []byte) (reply []byte)
}

// Handle returns a handler that answers with f.
func (m Method[Request, Reply]) Handle(f func(context.Context, Request) (Reply, error)) Handler {
	return Handler{Subject: string(m), Answer: func(ctx context.Context, data []byte) []byte {
		var in request[Request]
		if err := decode(data, &in); err != nil {
			return encode(reply[Reply]{Error: newRemoteError(err)})
		}
		if in.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, in.Timeout)
			defer cancel()
		}
		value, err := f(ctx, in.Value)
		if data = encode(reply[Reply]{value, newRemoteError(err)}); len(data) > MaxMessage {
			return encode(reply[Reply]{Error: newRemoteError(nats.ErrMaxPayload)})
		}
		return data
	}}
}

func encode(value any) []byte {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		panic(err) // it depends only on the type
	}
	return data.Bytes()
}

func decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
