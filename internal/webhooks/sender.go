package webhooks

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/wake"
)

const (
	// The pause before a delivery is tried again doubles with each failure, until it has failed for tryFor.
	firstRetry = 5 * time.Second
	maxRetry   = 30 * time.Minute
	tryFor     = 24 * time.Hour
	// After any failure the whole webhook rests, so that a backlog does not hammer a dead receiver.
	firstRest = 100 * time.Millisecond
	maxRest   = 10 * time.Second
)

// sender empties one webhook's outbox, a delivery at a time.
type sender struct {
	m    *Manager
	hook receiver
	wake chan struct{}
	ctx  context.Context
	stop context.CancelFunc

	failures     int // in a row
	failingSince time.Time
	restUntil    time.Time
}

func (m *Manager) newSender(hook receiver) *sender {
	ctx, stop := context.WithCancel(m.ctx)
	return &sender{m: m, hook: hook, wake: make(chan struct{}, 1), ctx: ctx, stop: stop}
}

func (m *Manager) startSender(hook receiver) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.senders[hook.ID] = m.newSender(hook)
	m.running.Go(m.senders[hook.ID].run)
}

func (m *Manager) wakeSender(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.senders[id]; s != nil {
		wake.Up(s.wake)
	}
}

func (m *Manager) stopSender(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.senders[id].stop()
	delete(m.senders, id)
}

// repeat takes a step whenever it is woken, or the time has come that the last one returned.
func (m *Manager) repeat(ctx context.Context, woken <-chan struct{}, step func() (next time.Time, err error)) {
	for ctx.Err() == nil {
		var next time.Time
		if !wake.Retry(ctx, m.config.Log, "webhooks", func() (err error) {
			next, err = step()
			return err
		}) {
			next = time.Now().Add(wake.RetryAfter)
		}
		wake.Wait(ctx, woken, next)
	}
}

func (s *sender) run() { s.m.repeat(s.ctx, s.wake, s.deliverNext) }

// deliverNext makes one attempt, if one is due. It returns when to look again, or the zero time if nothing waits.
func (s *sender) deliverNext() (next time.Time, err error) {
	database := s.m.config.DB
	var d delivery
	err = database.Read.Get(&d, selectDeliveries+`WHERE webhook_id = ? AND state = 'pending' ORDER BY not_before, n LIMIT 1`, s.hook.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return next, nil
	} else if err != nil {
		return next, db.While("look for a delivery", err)
	}
	if next = time.UnixMilli(max(d.NotBefore, s.hook.NotBefore, s.restUntil.UnixMilli())); next.After(time.Now()) {
		return next, nil
	}

	if d.decode(database.Read) {
		s.attempt(&d)
	} else {
		d.State, d.Problem = Failed, "its stored form is damaged"
	}
	if s.ctx.Err() != nil && d.State != Delivered {
		return next, nil // it was cut short, which is no fault of the receiver's
	}
	// Only the write is repeated, or a full disk would have the receiver get this every second.
	wake.Retry(s.ctx, s.m.config.Log, s.hook.ID, func() error {
		return database.Write(func(tx *db.Tx) error { return s.store(tx, d) })
	})
	return next, nil
}

// store records how an attempt went, for the delivery and for its webhook.
func (s *sender) store(tx *db.Tx, d delivery) error {
	if s.failures > 0 && time.Since(s.failingSince) >= tryFor { // or a backlog could grow faster than it is tried
		if err := giveUpStale(tx, s.hook.ID); err != nil {
			return err
		}
	}
	return errors.Join(record(tx, s.hook.ID, d), tx.Do(`UPDATE webhooks SET not_before = ? WHERE id = ?`, s.hook.NotBefore, s.hook.ID))
}

func (s *sender) attempt(d *delivery) {
	answer := s.m.post(s.ctx, s.hook, *d)
	d.note(answer)
	if d.State == Delivered {
		s.failures = 0
		return
	}
	if s.failures == 0 {
		s.failingSince = time.Now()
	}
	s.failures++
	s.restUntil = time.Now().Add(wake.Backoff(firstRest, maxRest, s.failures))
	if answer.retryAfter > 0 {
		s.hook.NotBefore = time.Now().Add(answer.retryAfter).UnixMilli()
		d.NotBefore = s.hook.NotBefore
	}
	if d.State == Failed {
		s.m.config.Log.Warn().Str("webhook", s.hook.ID).Str("delivery", d.ID).Int("status", d.Status).Msg("a notification could not be delivered, and was given up")
	}
}

// note moves a delivery on by an attempt that has just ended.
func (d *delivery) note(answer reply) {
	now := time.Now()
	d.Attempts++
	d.FirstTry, d.LastTry = cmp.Or(d.FirstTry, now.UnixMilli()), now.UnixMilli()
	d.Status, d.Problem = answer.status, answer.problem
	switch {
	case answer.problem == "":
		d.State = Delivered
	case answer.status == http.StatusGone || now.Sub(time.UnixMilli(d.FirstTry)) >= tryFor:
		d.State = Failed
	default:
		d.State, d.NotBefore = Pending, now.Add(wake.Backoff(firstRetry, maxRetry, d.Attempts)).UnixMilli()
	}
}
