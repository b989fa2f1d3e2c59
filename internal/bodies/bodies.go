// Package bodies bounds the memory and the disk that large request bodies take together.
//
// A body is received whole before its handler runs: a small one in memory, and
// a large one in a file, where it waits until the budget has room for it. So a
// small request never waits, and a slow sender has no share to keep from others.
// The share is given back once the reply begins, or earlier with Release.
package bodies

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/fault"
)

const (
	// Small is the size of the largest body that never waits.
	Small = 1 << 20
	// Timeout is how long a body may take to arrive. Waiting for room or for its turn does not count.
	Timeout = 2 * time.Minute

	// Bodies up to medium have a budget of their own, so that a screenshot does not wait behind batches.
	medium       = 8 << 20
	mediumBudget = 16 << 20
	// largeBudget is the rest's. One that is larger than this takes it all.
	largeBudget = 32 << 20
)

// ErrTimeout is the error for a body that did not arrive in time.
var ErrTimeout = errors.New("the request's body did not arrive in time")

// Budget is the bytes of bodies that may be worked on at once. Work takes several times as much memory.
type Budget struct {
	disk          *disk
	medium, large *semaphore.Weighted
}

// NewBudget returns a budget whose bodies wait in dir or, if that is empty, in the system's temporary directory.
func NewBudget(dir string) *Budget {
	return &Budget{disk: newDisk(dir, diskRoom), medium: semaphore.NewWeighted(mediumBudget), large: semaphore.NewWeighted(largeBudget)}
}

// body is one that has been received.
type body struct {
	content io.Reader
	size    int64
	// release frees what the body holds. It may be called again.
	release func()
}

type bodyKey struct{}

// sender is a body on its way, and the time by which it must have arrived.
type sender struct {
	io.Reader
	connection *http.ResponseController
	deadline   time.Time
}

func (s *sender) setDeadline(deadline time.Time) {
	s.deadline = deadline
	_ = s.connection.SetReadDeadline(deadline) // only a recorder has none
}

// Serve receives a request's body, of at most limit bytes, and calls next in its turn. After an error, it has not replied.
func (b *Budget) Serve(w http.ResponseWriter, r *http.Request, limit int64, next http.HandlerFunc) error {
	received, err := b.admit(r.Context(), &sender{Reader: http.MaxBytesReader(w, r.Body, limit), connection: http.NewResponseController(w)})
	if err != nil {
		return err
	}
	defer received.release()
	r = r.WithContext(context.WithValue(r.Context(), bodyKey{}, received))
	r.Body = io.NopCloser(received.content)
	next(replying{w, received.release}, r)
	return nil
}

// admit returns a body once all of it has arrived, and its turn has come.
func (b *Budget) admit(ctx context.Context, from *sender) (*body, error) {
	from.setDeadline(time.Now().Add(Timeout))
	head, err := io.ReadAll(io.LimitReader(from, Small+1))
	if err != nil {
		return nil, explain(err)
	}
	if len(head) <= Small {
		from.setDeadline(time.Time{})
		return &body{content: bytes.NewReader(head), size: int64(len(head)), release: func() {}}, nil
	}

	from.Reader = io.MultiReader(bytes.NewReader(head), from.Reader)
	stored, err := b.disk.store(ctx, from)
	if err != nil {
		return nil, err
	}
	from.setDeadline(time.Time{})
	giveBack, err := b.take(ctx, stored.size)
	if err != nil {
		stored.discard()
		return nil, err
	}
	return &body{content: io.NewSectionReader(stored.file, 0, stored.size), size: stored.size, release: sync.OnceFunc(func() {
		giveBack()
		stored.discard()
	})}, nil
}

// take waits for a share of the budget, in the order of arrival.
func (b *Budget) take(ctx context.Context, size int64) (giveBack func(), err error) {
	budget, share := b.large, min(size, largeBudget)
	if size <= medium {
		budget = b.medium
	}
	if budget.Acquire(ctx, share) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { budget.Release(share) }, nil
}

// explain words a failure to read a body, or to write its file.
func explain(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.TooLarge, "too_large", "the request's body is too large: the limit is %d bytes", tooLarge.Limit)
	}
	_, ofFile := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fault.New(fault.StorageFull, "storage_full", "cannot take the request's body: the disk under the data directory is full")
	case ofFile:
		return errors.Join(fault.New(fault.Unavailable, "storage_failed", "cannot take the request's body: %v", err), err)
	default:
		return fault.New(fault.Malformed, "malformed", "the request's body cannot be read: %v", err)
	}
}

// replying releases a body at the first byte of its reply, so that a slow reader holds up nobody either.
type replying struct {
	http.ResponseWriter
	release func()
}

func (w replying) Write(data []byte) (int, error) {
	w.release()
	return w.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (w replying) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// ReadAll returns the body of a request that came through Serve, without the copies of a buffer that grows.
func ReadAll(ctx context.Context) ([]byte, error) {
	received := ctx.Value(bodyKey{}).(*body)
	data := make([]byte, received.size)
	if _, err := io.ReadFull(received.content, data); err != nil {
		return nil, fmt.Errorf("read the request's body: %w", err)
	}
	return data, nil
}

// Release gives back a request's share, if it has one. A handler calls it before it waits, and once it has dropped the body.
func Release(ctx context.Context) {
	if received, ok := ctx.Value(bodyKey{}).(*body); ok {
		received.release()
	}
}
