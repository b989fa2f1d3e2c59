package turn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
)

// The statuses that a turn can have besides those of a result.
const (
	statusRunning  = "running"
	statusImported = "imported" // it was made in a terminal, and its CLI saved no result
)

// Turn is one exchange with an agent, from its prompt to its result.
type Turn struct {
	N          int64       `json:"n" doc:"Counts from 1 in each block, and is never reused."`
	FirstSeq   int64       `json:"first_seq"`
	LastSeq    int64       `json:"last_seq" doc:"That of its result or, while it runs, of the newest event."`
	MessageIDs []string    `json:"message_ids" nullable:"false" doc:"The messages that it answers. None if the agent began it."`
	Status     string      `json:"status" enum:"running,ok,error,timeout,cancelled,interrupted,imported" doc:"imported is a turn from a terminal, which has no result."`
	Model      string      `json:"model" doc:"The one that answered, or else the one that was asked for. Empty where unknown."`
	StartedAt  time.Time   `json:"started_at"`
	EndedAt    *time.Time  `json:"ended_at"`
	Usage      event.Usage `json:"usage" doc:"What it adds to the block's own: nothing while it runs, or if a fork inherited it."`
	Changes    *FileCounts `json:"changes" doc:"What it did to the files. Null where there are no snapshots to compare."`
	Rewound    bool        `json:"rewound" doc:"It is no longer part of the conversation."`

	NoSnapshot   *event.Reason `json:"no_snapshot,omitempty" doc:"Why its changes are unknown, and files cannot be rewound to before it: not_a_repository, not_recorded, snapshot_too_large, snapshot_too_slow, snapshot_expired or snapshot_failed."`
	FilesRewound bool          `json:"files_rewound,omitempty" doc:"A rewind has undone its changes."`

	// ID is that of its row.
	ID int64 `json:"-"`
}

// FileCounts is the size of a change to files.
type FileCounts struct {
	Files     int `json:"files"`
	Additions int `json:"additions"`
	Deletions int `json:"deletions"`
}

// row is a Turn as it is stored.
type row struct {
	ID         int64  `db:"id"`
	FirstSeq   int64  `db:"first_seq"`
	LastSeq    *int64 `db:"last_seq"`
	Status     string `db:"status"`
	MessageIDs []byte `db:"message_ids"`
	Model      string `db:"model"`
	StartedAt  int64  `db:"started_at"`
	EndedAt    *int64 `db:"ended_at"`
	Usage      []byte `db:"usage"`
}

func (stored row) decode(r db.Reader) Turn {
	t := Turn{ID: stored.ID, FirstSeq: stored.FirstSeq, Status: stored.Status, Model: stored.Model, StartedAt: time.UnixMilli(stored.StartedAt).UTC()}
	if stored.LastSeq != nil {
		t.LastSeq = *stored.LastSeq
	}
	if stored.EndedAt != nil {
		t.EndedAt = new(time.UnixMilli(*stored.EndedAt).UTC())
	}
	key := strconv.FormatInt(stored.ID, 10)
	db.Stored{Source: "turns.usage", Key: key, Data: stored.Usage}.Decode(r, &t.Usage)
	if !(db.Stored{Source: "turns.message_ids", Key: key, Data: stored.MessageIDs}).Decode(r, &t.MessageIDs) {
		t.MessageIDs = []string{}
	}
	return t
}

// insertRow adds the row of a turn whose first event is the next in the block's log.
func insertRow(tx *db.Tx, b *blocks.Block) (id int64, err error) {
	last, err := filestore.LastSeq(tx, b.ID)
	if err == nil {
		err = tx.Get(&id, `INSERT INTO turns (block_id, first_seq, status, model, started_at) VALUES (?, ?, ?, ?, ?) RETURNING id`,
			b.ID, last+1, statusRunning, b.Model, db.Now().UnixMilli())
	}
	if err != nil {
		return 0, fmt.Errorf("add the turn's row: %w", err)
	}
	return id, nil
}

// closeRow completes a turn's row from its result event. A turn of format 1 has no row, and gets one from the log.
func closeRow(tx *db.Tx, id int64, result event.Event, model string) error {
	if err := tx.Do(`UPDATE turns SET last_seq = ?, status = ?, message_ids = ?, model = coalesce(nullif(?, ''), model), ended_at = ?, usage = ? WHERE id = ?`,
		result.Seq, result.Status, db.JSON(result.MessageIDs), model, result.Time.UnixMilli(), db.JSON(result.Usage), id); err != nil {
		return fmt.Errorf("complete the turn's row: %w", err)
	}
	return nil
}

// NoteMirror records where the mirror stood before the prompt of the turn in hand.
func NoteMirror(tx *db.Tx, blockID string, position history.Position) error {
	if err := tx.Do(`UPDATE turns SET mirror = coalesce(mirror, ?) WHERE last_seq IS NULL
		AND id = (SELECT id FROM turns WHERE block_id = ? ORDER BY first_seq DESC LIMIT 1)`, db.JSON(position), blockID); err != nil {
		return fmt.Errorf("note the mirror's position: %w", err)
	}
	return nil
}

// mainModel returns the model that wrote most, or "".
func mainModel(spend event.Spend) string {
	if len(spend) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(spend)), func(a, b string) int {
		return cmp.Compare(spend[a].OutputTokens, spend[b].OutputTokens)
	})
}

// ForgetMirrorPositions follows a block's change of driver, after which the earlier turns' copies cannot be resumed.
func ForgetMirrorPositions(tx *db.Tx, blockID string) error {
	return db.While("forget where the mirror stood", tx.Do(`UPDATE turns SET mirror = NULL WHERE block_id = ?`, blockID))
}
