package proc

import (
	"sync"
	"time"

	"github.com/belay/belay/internal/wake"
)

// A model writes a few words at a time, and waking for each costs far more than handling it.
// So while many such trickles come at once, they are all read together, on a beat.
// Anything else is read as it comes: a reply, a flood, or a trickle on a quiet host.
const (
	defaultReadBeat = wake.Beat(30 * time.Millisecond)
	// A trickle has lasted for trickleAfter beats, with no pause that long, and under trickleBytes in each.
	trickleAfter = 8
	trickleBytes = 4 << 10
	// crowdAbove is the most reads of trickles in one beat that are still made as they come.
	crowdAbove = 10
)

// A flow is the recent past of one pipe.
type flow struct {
	began, latest int64 // beats
	bytes         int   // in the latest
}

// trickles notes a read, and reports whether it is part of a trickle.
func (f *flow) trickles(beat int64, bytes int) bool {
	if pause := beat - f.latest; pause != 0 {
		f.latest, f.bytes = beat, 0
		if pause < 0 || pause >= trickleAfter {
			f.began = beat
		}
	}
	if f.bytes += bytes; f.bytes >= trickleBytes {
		f.began = beat
	}
	return beat-f.began >= trickleAfter
}

// A crowd counts the reads of all a host's trickles.
type crowd struct {
	mu      sync.Mutex
	beat    int64
	reads   int   // in that beat
	crowded int64 // the last beat that had too many
}

// join notes a read, and reports whether the next should wait for the beat.
func (c *crowd) join(beat int64) (wait bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if beat != c.beat {
		c.beat, c.reads = beat, 0
	}
	if c.reads++; c.reads > crowdAbove {
		c.crowded = beat
	}
	return c.crowded == beat || c.crowded == beat-1
}
