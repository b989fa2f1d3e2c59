package history

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/belay/belay/internal/agent"
)

// summariesLast is how long after a search its summaries are kept for the next.
const summariesLast = time.Minute

// summaries remembers what session files hold. A search reads the beginning of
// every one, and a person who types a query makes a search for each letter.
type summaries struct {
	mu     sync.Mutex
	byFile map[summaryKey]summary
	expiry *time.Timer
}

// summaryKey is one version of a file.
type summaryKey struct {
	worker, path  string
	size, modTime int64
}

type summary struct {
	agent.SessionSummary
	conversation bool
}

// keep makes the summaries that are read from now on last for a while.
func (s *summaries) keep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFile == nil {
		s.byFile = map[summaryKey]summary{}
	}
	if s.expiry == nil {
		s.expiry = time.AfterFunc(summariesLast, s.forget)
	}
	s.expiry.Reset(summariesLast)
}

func (s *summaries) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byFile = nil
}

// of returns a file's summary, reading the file unless that is known.
func (s *summaries) of(ctx context.Context, worker string, file sessionFile) (summary, error) {
	key := summaryKey{worker: worker, path: file.Path, size: file.Size, modTime: file.ModTime.UnixNano()}
	s.mu.Lock()
	found, known := s.byFile[key]
	s.mu.Unlock()
	if known {
		return found, nil
	}

	var err error
	found.SessionSummary, found.conversation, err = file.site.store.Describe(ctx, file.site.host, file.FileInfo)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return summary{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFile != nil {
		s.byFile[key] = found
	}
	return found, nil
}
