package catalog

import (
	"context"
	"sync"
	"time"
)

// retryAfter spaces out the attempts to get an answer from a CLI that gave none.
const retryAfter = 5 * time.Minute

// cache holds what CLIs have answered, by the identity of their installation.
type cache[T any] struct{ answers sync.Map }

type answer[T any] struct {
	sync.Mutex // held while the CLI runs, so that it runs once
	value      T
	expires    time.Time
}

// get returns the last good answer, and asks again once that is older than lifetime.
func (c *cache[T]) get(ctx context.Context, identity string, lifetime time.Duration, ask func() (T, error)) T {
	stored, _ := c.answers.LoadOrStore(identity, new(answer[T]))
	known, _ := stored.(*answer[T])
	known.Lock()
	defer known.Unlock()
	if time.Now().Before(known.expires) {
		return known.value
	}
	if value, err := ask(); err == nil {
		known.value, known.expires = value, time.Now().Add(lifetime)
	} else if ctx.Err() == nil {
		known.expires = time.Now().Add(retryAfter)
	}
	return known.value
}
