package turn

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Patiently returns a context for starting a block's process. Under it, a
// worker that is cut off is waited for, and meanwhile the block says so.
func (e *Env) Patiently(ctx context.Context, blockID string) context.Context {
	return proc.Patiently(ctx, func(silent bool) {
		// If this is not stored, only the explanation is missing.
		_ = e.DB.Write(func(tx *db.Tx) error {
			return e.Blocks.Edit(tx, blockID, func(b *blocks.Block) {
				if b.Reason = nil; silent {
					b.Reason = &event.Reason{Code: event.ReasonWorkerSilent, Message: "Its worker does not answer. The agent starts when it does."}
				}
			})
		})
	})
}
