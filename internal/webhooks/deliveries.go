package webhooks

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

// keepFinished is how many of a webhook's deliveries are remembered once they are over.
const keepFinished = 200

// State says how far a delivery has come.
type State string

// The states of a delivery.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Failed    State = "failed"
)

// Delivery is one notice on its way to one webhook.
type Delivery struct {
	ID string `json:"id" doc:"Its webhook-id header, which every attempt has."`
	Notice
	State       State      `json:"state" enum:"pending,delivered,failed"`
	Attempts    int        `json:"attempts"`
	Status      int        `json:"status,omitempty" doc:"That of the last reply."`
	Error       string     `json:"error,omitempty" doc:"Why the last attempt failed."`
	LastAttempt *time.Time `json:"last_attempt_at"`
	NextAttempt *time.Time `json:"next_attempt_at" doc:"The earliest that it will be tried again."`
}

// delivery is a Delivery's row.
type delivery struct {
	N         int64  `db:"n"`
	ID        string `db:"id"`
	Stored    []byte `db:"notice"`
	Notice    Notice `db:"-"`
	State     State  `db:"state"`
	NotBefore int64  `db:"not_before"`
	Attempts  int    `db:"attempts"`
	FirstTry  int64  `db:"first_try"`
	LastTry   int64  `db:"last_try"`
	Status    int    `db:"status"`
	Problem   string `db:"problem"`
}

const selectDeliveries = `SELECT n, id, notice, state, not_before, attempts, first_try, last_try, status, problem FROM deliveries `

func newDeliveryID() string { return "msg_" + blocks.NewID() }

func (d *delivery) decode(from db.Reader) bool {
	return db.Stored{Source: "deliveries.notice", Key: fmt.Sprint(d.N), Data: d.Stored}.Decode(from, &d.Notice)
}

func (d *delivery) shown(hook receiver) Delivery {
	shown := Delivery{ID: d.ID, Notice: d.Notice, State: d.State, Attempts: d.Attempts, Status: d.Status, Error: d.Problem}
	if d.Attempts > 0 {
		shown.LastAttempt = new(time.UnixMilli(d.LastTry).UTC())
	}
	if d.State == Pending {
		shown.NextAttempt = new(time.UnixMilli(max(d.NotBefore, hook.NotBefore)).UTC())
	}
	return shown
}

func insert(tx *db.Tx, webhookID string, d delivery) error {
	err := tx.Do(`INSERT INTO deliveries (webhook_id, id, notice, state, not_before, attempts, first_try, last_try, status, problem)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		webhookID, d.ID, db.JSON(d.Notice), d.State, d.Notice.Timestamp.UnixMilli(), d.Attempts, d.FirstTry, d.LastTry, d.Status, d.Problem)
	return db.While("store a notice", err)
}

// record stores how an attempt went.
func record(tx *db.Tx, webhookID string, d delivery) error {
	if err := tx.Do(`UPDATE deliveries SET state = ?, not_before = ?, attempts = ?, first_try = ?, last_try = ?, status = ?, problem = ? WHERE n = ? AND id = ?`,
		d.State, d.NotBefore, d.Attempts, d.FirstTry, d.LastTry, d.Status, d.Problem, d.N, d.ID); err != nil {
		return db.While("record a delivery", err)
	}
	return forgetOldest(tx, webhookID)
}

// giveUpStale fails the deliveries that have been due for tryFor, and have still not had their turn.
func giveUpStale(tx *db.Tx, webhookID string) error {
	return db.While("give up stale deliveries", tx.Do(`UPDATE deliveries SET state = 'failed', problem = 'the receiver took nothing for a day'
		WHERE webhook_id = ? AND state = 'pending' AND not_before < ?`, webhookID, db.Now().Add(-tryFor).UnixMilli()))
}

func forgetOldest(tx *db.Tx, webhookID string) error {
	return forget(tx, `n IN (SELECT n FROM deliveries WHERE webhook_id = ? AND state != 'pending' ORDER BY n DESC LIMIT -1 OFFSET ?)`, webhookID, keepFinished)
}

// forget deletes some deliveries, and gives their space back.
func forget(tx *db.Tx, where string, args ...any) error {
	deleted, err := tx.Count(`DELETE FROM deliveries WHERE `+where, args...)
	if err == nil && deleted > 0 {
		_, err = db.FreePages(tx, int(deleted)) // none takes more than a page
	}
	return db.While("forget deliveries", err)
}

// Deliveries returns a page of a webhook's deliveries, newest first, and the cursor of the next.
func (m *Manager) Deliveries(id string, page blocks.Page) ([]Delivery, *string, error) {
	from := m.config.DB.Read
	hook, err := find(from, id)
	if err != nil {
		return nil, nil, err
	}
	before, err := page.Position(math.MaxInt64)
	if err != nil {
		return nil, nil, err
	}
	var rows []delivery
	if err := from.Select(&rows, selectDeliveries+`WHERE webhook_id = ? AND n < ? ORDER BY n DESC LIMIT ?`, id, before, page.Limit+1); err != nil {
		return nil, nil, db.While("list deliveries", err)
	}
	rows, next := blocks.Paginate(page, rows, func(d delivery) int64 { return d.N })
	list := make([]Delivery, len(rows))
	for i, d := range rows {
		d.decode(from)
		list[i] = d.shown(hook)
	}
	return list, next, nil
}

// Test sends a notice of no consequence, at once and only once, and returns how that went.
func (m *Manager) Test(ctx context.Context, id string) (Delivery, error) {
	hook, err := find(m.config.DB.Read, id)
	if err != nil {
		return Delivery{}, err
	}
	d := delivery{ID: newDeliveryID(), Notice: Notice{Type: WebhookTest, Timestamp: db.Now(), Data: Subject{URL: m.link(Subject{})}}}
	d.note(m.post(ctx, hook, d))
	if d.State == Pending {
		d.State = Failed
	}
	return d.shown(hook), m.config.DB.Write(func(tx *db.Tx) error {
		if _, err := find(tx, id); err != nil {
			return err
		}
		if err := insert(tx, id, d); err != nil {
			return err
		}
		return forgetOldest(tx, id)
	})
}
