package footprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnIdleProcessGivesBackWhatABurstTook(t *testing.T) {
	burst := make([]byte, 64<<20)
	for i := 0; i < len(burst); i += 4096 {
		burst[i] = 1
	}
	busy := resident()
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		ShedWhenIdle(t.Context())
	}()
	assert.Eventually(t, func() bool { return resident() < busy-32<<20 }, time.Minute, 500*time.Millisecond)
}
