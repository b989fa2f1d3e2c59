package batches

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
)

func TestPausesForARateLimitDoubleUpToTheirLimit(t *testing.T) {
	b, limit := &Batch{State: BatchRunning}, event.Reason{Code: event.CodeRateLimited}
	for _, seconds := range []int{30, 60, 120, 240, 480, 900, 900} {
		began, least := time.Now(), time.Duration(seconds)*time.Second
		for range 16 { // items that were running side by side
			b.pauseFor(limit)
		}
		require.WithinRange(t, *b.Reason.Until, began.Add(least-time.Millisecond), time.Now().Add(least*5/4))
		b.resume()
	}
}

func TestAPauseIsNeverShortened(t *testing.T) {
	b := &Batch{State: BatchRunning}
	soon, late := time.Now().Add(time.Minute), time.Now().Add(time.Hour)
	for _, until := range []*time.Time{&soon, &late, &soon, nil} {
		b.pauseFor(event.Reason{Code: event.CodeRateLimited, Until: until})
	}
	require.Equal(t, late, *b.Reason.Until)

	b.pauseFor(event.Reason{Code: event.CodeNotLoggedIn})
	b.pauseFor(event.Reason{Code: event.CodeRateLimited, Until: &soon})
	b.pauseUntil(event.Reason{Code: event.ReasonRateLimited}, late)
	require.True(t, b.NeedsPerson())
	require.Equal(t, event.CodeNotLoggedIn, b.Reason.Code)
}
