package wake

import (
	"context"
	"sync"
)

// Locks is a lock for each key, whose wait a context can end. Its zero value is ready.
type Locks[Key comparable] struct {
	mu   sync.Mutex
	held map[Key]chan struct{} // closed when the key is free again
}

// Lock waits until the caller has a key to itself.
func (l *Locks[Key]) Lock(ctx context.Context, key Key) (unlock func(), err error) {
	for {
		free, mine := l.take(key)
		if mine {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, key)
				close(free)
			}, nil
		}
		if err := Await(ctx, free); err != nil {
			return nil, err
		}
	}
}

func (l *Locks[Key]) take(key Key) (free chan struct{}, mine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if free, held := l.held[key]; held {
		return free, false
	}
	if l.held == nil {
		l.held = map[Key]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return l.held[key], true
}
