package proc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// waitsAmong plays 100 beats on some pipes, and counts the reads of the last 50 after which one would wait.
func waitsAmong(pipes, readsPerBeat int, bytesAt func(beat int64) int) (waits int) {
	var host crowd
	flows := make([]flow, pipes)
	for beat := int64(1000); beat < 1100; beat++ {
		for read := range pipes * readsPerBeat {
			bytes := bytesAt(beat)
			if bytes > 0 && flows[read%pipes].trickles(beat, bytes) && host.join(beat) && beat >= 1050 {
				waits++
			}
		}
	}
	return waits
}

func TestOnlyACrowdOfTricklesWaitsForTheBeat(t *testing.T) {
	words := func(int64) int { return 250 }
	assert.Equal(t, 50*50, waitsAmong(50, 1, words), "many agents that stream")
	assert.Zero(t, waitsAmong(1, 6, words), "one that streams fast")
	assert.Zero(t, waitsAmong(5, 2, words), "a few that stream")
	assert.Zero(t, waitsAmong(50, 1, func(int64) int { return defaultPipeSize }), "floods")
	assert.Zero(t, waitsAmong(50, 100, words), "floods of small writes")
	assert.Zero(t, waitsAmong(50, 2, func(beat int64) int {
		if beat%20 < 5 {
			return 250
		}
		return 0
	}), "short replies")
}
