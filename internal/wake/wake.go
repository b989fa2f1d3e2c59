// Package wake has what a goroutine needs in order to sleep until there is work.
//
// A loop does what is stored as due, and then calls Wait on a channel with room for one value. Whoever stores more
// calls Up once that has committed. Two calls may wake it only once, so the channel never says what there is to do.
package wake

import (
	"context"
	"time"
)

// lookEvery bounds a sleep. Timers stand still while the machine is suspended, and the clock does not.
const lookEvery = 30 * time.Second

// now is the clock, which a test can move apart from the timers.
var now = time.Now

// After delivers at an alarm, or sooner if that is far off. Its receiver must look at the clock.
func After(alarm time.Time) <-chan time.Time { return time.After(min(alarm.Sub(now()), lookEvery)) }

// Up gives a channel a value, if it has room. It never blocks.
func Up(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// Pause sleeps for a while, and reports whether ctx has lasted through it.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Wait returns when the channel has a value, ctx ends, or the clock reaches alarm. A zero alarm is none.
func Wait(ctx context.Context, woken <-chan struct{}, alarm time.Time) {
	for {
		var due <-chan time.Time
		if !alarm.IsZero() {
			if !now().Before(alarm) {
				return
			}
			due = After(alarm)
		}
		select {
		case <-due:
		case <-woken:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Await returns nil when the channel has a value, or else why ctx ended.
func Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
