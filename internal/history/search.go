package history

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/fault"
)

// SearchQuery asks for the events that hold some words.
type SearchQuery struct {
	Text    string `query:"q" doc:"Words, which must all be in one event. Quotes make a phrase, and a final * a prefix."`
	BlockID string `query:"block_id" doc:"Search only this block."`
	blocks.Page
}

// SearchHit is an event that a search has found.
type SearchHit struct {
	filestore.Hit
	BlockName string `json:"block_name"`
	Rewound   bool   `json:"rewound,omitempty" doc:"A rewind has dropped the event from the conversation."`
}

// Search returns a page of hits, the newest block's first, and the cursor of the next.
func (h *History) Search(ctx context.Context, q SearchQuery) ([]SearchHit, *string, error) {
	before, err := q.Position(0)
	if err == nil && q.BlockID != "" {
		_, err = blocks.StateOf(h.deps.DB.Read, q.BlockID)
	}
	if err != nil {
		return nil, nil, err
	}
	found, err := h.deps.Index.Search(ctx, filestore.Query{Text: q.Text, BlockID: q.BlockID, Before: before, Limit: q.Limit + 1})
	if err != nil {
		return nil, nil, err
	}
	found, next := blocks.Paginate(q.Page, found, func(hit filestore.Hit) int64 { return hit.Position })
	hits := make([]SearchHit, 0, len(found))
	var b *blocks.Block
	var dropped Dropped
	for _, hit := range found {
		if b == nil || b.ID != hit.BlockID {
			if b, err = blocks.Get(h.deps.DB.Read, hit.BlockID); err == nil {
				dropped, err = DroppedBy(h.deps.DB.Read, b.ID, b.LastSeq)
			}
		}
		if err == nil {
			hits = append(hits, SearchHit{Hit: hit, BlockName: b.Name, Rewound: dropped.Has(hit.Seq)})
		} else if !fault.Is(err, fault.NotFound) {
			return nil, nil, err
		}
	}
	return hits, next, nil
}
