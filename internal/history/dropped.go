package history

import (
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

// Dropped is the stretches of a log that rewinds have taken out of the conversation, in the order of the rewinds.
// A later one may hold an earlier.
type Dropped []stretch

type stretch struct {
	First   int64 `db:"first_seq"`
	Divider int64 `db:"divider_seq"` // follows its last event
}

// DroppedBy returns what the rewinds up to an event have dropped from a block's log.
func DroppedBy(r db.Reader, blockID string, upTo int64) (dropped Dropped, err error) {
	err = r.Select(&dropped, `SELECT first_seq, divider_seq FROM dropped_events WHERE block_id = ? AND divider_seq <= ? ORDER BY divider_seq`, blockID, upTo)
	return dropped, db.While("find the events that were rewound", err)
}

// Has reports whether an event is dropped.
func (d Dropped) Has(seq int64) bool { return d.around(seq) != nil }

// around returns the stretch of the first rewind that dropped an event, or nil.
func (d Dropped) around(seq int64) *stretch {
	if i := slices.IndexFunc(d, func(s stretch) bool { return s.First <= seq && seq < s.Divider }); i >= 0 {
		return &d[i]
	}
	return nil
}

// lastKept returns the newest event, up to seq, that is not dropped.
func (d Dropped) lastKept(seq int64) int64 {
	for s := d.around(seq); s != nil; s = d.around(seq) {
		seq = s.First - 1
	}
	return seq
}

// firstKept returns the oldest event, from seq on, that is not dropped.
func (d Dropped) firstKept(seq int64) int64 {
	for s := d.around(seq); s != nil; s = d.around(seq) {
		seq = s.Divider
	}
	return seq
}

// formerConversation returns the one that a block had before the rewind with this divider.
func formerConversation(r db.Reader, blockID string, divider int64) (former blocks.Conversation, err error) {
	var data []byte
	if err := r.Get(&data, `SELECT former FROM dropped_events WHERE block_id = ? AND divider_seq = ?`, blockID, divider); err != nil {
		return former, fmt.Errorf("read the conversation that was rewound: %w", err)
	}
	if !(db.Stored{Source: "dropped_events.former", Key: fmt.Sprint(blockID, "/", divider), Data: data}).Decode(r, &former) {
		former = blocks.Conversation{Lost: &blocks.Lost{}}
	}
	return former, nil
}

// copyDropped tells a fork which of the events that it has inherited are dropped.
func copyDropped(tx *db.Tx, from, to string, upTo int64) error {
	return db.While("copy the rewinds", tx.Do(`INSERT INTO dropped_events (block_id, divider_seq, first_seq, former)
		SELECT ?, divider_seq, first_seq, '{}' FROM dropped_events WHERE block_id = ? AND divider_seq <= ?`, to, from, upTo))
}
