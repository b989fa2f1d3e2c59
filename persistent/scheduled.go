package persistent

import (
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/wake"
)

// OnMessageScheduled has the alarm set again, as the new message may be the earliest.
func (m *Manager) OnMessageScheduled(tx *db.Tx, _ fact.MessageScheduled) error {
	tx.OnCommit(func() { wake.Up(m.scheduled) })
	return nil
}

// queueScheduled queues each scheduled message at its time. It is one goroutine
// for all sessions, so a session that only waits for a time needs no owner.
func (m *Manager) queueScheduled() {
	for m.ctx.Err() == nil {
		var alarm time.Time
		wake.Retry(m.ctx, m.env.Log, "scheduled messages", func() (err error) {
			alarm, err = m.queueDue()
			return err
		})
		wake.Wait(m.ctx, m.scheduled, alarm)
	}
}

// queueDue returns when to call it again, or the zero time if no message waits.
func (m *Manager) queueDue() (time.Time, error) {
	first, err := blocks.FirstScheduled(m.env.DB.Read)
	if err != nil || first == nil {
		return time.Time{}, err
	}
	if first.After(time.Now()) {
		return *first, nil
	}
	return *first, m.env.DB.Write(m.env.Blocks.QueueDue)
}
