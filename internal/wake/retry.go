package wake

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/fault"
)

// RetryAfter spaces out the tries at something that must not be given up, such as storing an outcome.
const RetryAfter = time.Second

// Retry repeats a step until it works, its subject is deleted or ctx ends, so that
// a full disk delays work and never strands it. It reports whether the step worked.
func Retry(ctx context.Context, log zerolog.Logger, subject string, step func() error) bool {
	for logged := false; ; logged = true {
		err := step()
		if err == nil || fault.Is(err, fault.NotFound) {
			return err == nil
		}
		if !logged {
			log.Error().Err(err).Str("id", subject).Msg("this is held up, and will be tried again")
		}
		Wait(ctx, nil, time.Now().Add(RetryAfter))
		if ctx.Err() != nil {
			return false
		}
	}
}

// Backoff doubles with each failure, plus up to a quarter so that those who failed together part.
func Backoff(first, most time.Duration, failures int) time.Duration {
	delay := min(first<<min(failures-1, 16), most)
	return (delay + rand.N(delay/4)).Truncate(time.Millisecond)
}
