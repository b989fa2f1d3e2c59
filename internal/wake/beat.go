package wake

import "time"

// A Beat is a period on which goroutines can meet without knowing of each other. Those
// that wait for it wake together, and so share the cost of waking, and often a commit.
type Beat time.Duration

// Number returns which beat is under way. It follows the clock, and so can jump.
func (b Beat) Number() int64 { return time.Now().UnixNano() / int64(b) }

// Until returns how long it is until the next beat.
func (b Beat) Until() time.Duration { return time.Duration(int64(b) - time.Now().UnixNano()%int64(b)) }
