package testkit

import (
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
)

// Turn is a turn as a client sees it.
type Turn struct {
	N          int         `json:"n"`
	FirstSeq   int64       `json:"first_seq"`
	LastSeq    int64       `json:"last_seq"`
	MessageIDs []string    `json:"message_ids"`
	Status     string      `json:"status"`
	Model      string      `json:"model"`
	StartedAt  time.Time   `json:"started_at"`
	EndedAt    *time.Time  `json:"ended_at"`
	Usage      event.Usage `json:"usage"`

	Changes      *struct{ Files, Additions, Deletions int } `json:"changes"`
	NoSnapshot   event.Reason                               `json:"no_snapshot"`
	Rewound      bool                                       `json:"rewound"`
	FilesRewound bool                                       `json:"files_rewound"`
}

// Turns returns a block's first thousand turns.
func (c *Client) Turns(blockID string) []Turn {
	c.t.Helper()
	var page struct{ Turns []Turn }
	c.Get("/blocks/" + blockID + "/turns?limit=1000").Expect(http.StatusOK).Into(&page)
	return page.Turns
}

// CheckTurns checks the turns of a block that is not in one against its log and its usage, and returns them.
func (c *Client) CheckTurns(blockID string) []Turn {
	c.t.Helper()
	b, turns, events := c.Block(blockID), c.Turns(blockID), c.Events(blockID)
	var spent event.Usage
	var previous int64
	var ends, results []int64
	for i, turn := range turns {
		assert.Equal(c.t, i+1, turn.N, b.Name)
		assert.Greater(c.t, turn.FirstSeq, previous, "turn %d of %s begins after the one before", turn.N, b.Name)
		require.NotNil(c.t, turn.EndedAt, b.Name)
		assert.False(c.t, turn.EndedAt.Before(turn.StartedAt), b.Name)
		if last := events[turn.LastSeq-1]; last.Type == event.TypeResult { // an imported turn has none
			assert.EqualValues(c.t, last.Status, turn.Status, b.Name)
			assert.ElementsMatch(c.t, last.MessageIDs, turn.MessageIDs, b.Name)
			ends = append(ends, turn.LastSeq)
		}
		spent, previous = spent.Plus(turn.Usage), turn.LastSeq
	}
	for _, result := range events.OfType(event.TypeResult) {
		results = append(results, result.Seq)
	}
	assert.Equal(c.t, results, ends, "each result of %s ends a turn", b.Name)
	own := b.Usage.Own
	assert.InDelta(c.t, own.Cost(), spent.Cost(), 1e-9, "the cost of the turns of %s", b.Name)
	own.CostUSD, spent.CostUSD = nil, nil
	assert.Equal(c.t, own, spent, "the usage of the turns of %s", b.Name)
	return turns
}
