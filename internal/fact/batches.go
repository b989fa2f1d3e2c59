package fact

import "github.com/belay/belay/internal/event"

// Batch names the batch that a fact is about, and counts its items by status.
type Batch struct {
	BatchID string         `json:"batch_id"`
	Name    string         `json:"name"`
	Counts  map[string]int `json:"counts"`
}

func (Batch) isFact() {}

type (
	// BatchPaused follows a pause that no person asked for, or one that has grown longer.
	BatchPaused struct {
		Batch
		Reason event.Reason `json:"reason"`
	}
	// BatchFinished follows the end of a batch's last item.
	BatchFinished struct {
		Batch
		Cancelled bool `json:"cancelled"`
	}
)
