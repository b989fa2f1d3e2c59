package fact

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/wake"
)

// The pause before a consumer gets a fact again doubles with each failure.
const (
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// Outbox gives facts to slow consumers after their transaction has committed: at
// least once, across crashes. A fact that fails is tried again, and holds up no other.
type Outbox struct {
	db        *db.DB
	log       zerolog.Logger
	consumers []*consumer

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

type consumer struct {
	name    string
	consume func(context.Context, entry) error
	wake    chan struct{}
}

type entry struct {
	N         int64  `db:"n"`
	Fact      []byte `db:"fact"`
	Failures  int    `db:"failures"`
	NotBefore int64  `db:"not_before"`
}

// NewOutbox returns the outbox kept in database. It delivers nothing before Start.
func NewOutbox(database *db.DB, log zerolog.Logger) *Outbox {
	ctx, stop := context.WithCancel(context.Background())
	return &Outbox{db: database, log: log, ctx: ctx, stop: stop}
}

// Consume has every fact of a type passed to consume, until that succeeds. It must be safe to repeat.
// The name is stored with the facts that wait, so it must stay the same from one release to the next.
func Consume[F Fact](bus *Bus, outbox *Outbox, name string, consume func(context.Context, F) error) {
	c := &consumer{name: name, wake: make(chan struct{}, 1), consume: func(ctx context.Context, e entry) error {
		var f F
		stored := db.Stored{Source: "outbox.fact", Key: fmt.Sprint(e.N), Data: e.Fact}
		if !stored.Decode(outbox.db.Read, &f) {
			return nil // it has been set aside
		}
		return consume(ctx, f)
	}}
	outbox.consumers = append(outbox.consumers, c)
	Handle(bus, func(tx *db.Tx, f F) error {
		tx.OnCommit(func() { wake.Up(c.wake) })
		return db.While("put a fact in the outbox", tx.Do(`INSERT INTO outbox (consumer, fact) VALUES (?, ?)`, name, db.JSON(f)))
	})
}

// Start delivers what earlier servers left, and from then on whatever is published.
func (o *Outbox) Start() {
	for _, c := range o.consumers {
		o.running.Go(func() { o.serve(c) })
	}
}

// Close cuts the deliveries under way. They are made again after the next start.
func (o *Outbox) Close() error {
	o.stop()
	o.running.Wait()
	return nil
}

func (o *Outbox) serve(c *consumer) {
	for o.ctx.Err() == nil {
		next, err := o.deliverDue(c)
		if err != nil && o.ctx.Err() == nil {
			o.log.Error().Err(err).Str("consumer", c.name).Msg("the outbox is held up, and will be tried again")
			next = time.Now().Add(firstRetry)
		}
		wake.Wait(o.ctx, c.wake, next)
	}
}

// deliverDue returns when the next fact is due, or the zero time if none waits.
func (o *Outbox) deliverDue(c *consumer) (next time.Time, err error) {
	for o.ctx.Err() == nil {
		var e entry
		err := o.db.Read.Get(&e, `SELECT n, fact, failures, not_before FROM outbox WHERE consumer = ? ORDER BY not_before, n LIMIT 1`, c.name)
		if errors.Is(err, sql.ErrNoRows) {
			break
		} else if err != nil {
			return next, fmt.Errorf("read the outbox: %w", err)
		}
		if due := time.UnixMilli(e.NotBefore); due.After(time.Now()) {
			return due, nil
		}
		if err := o.deliver(c, e); err != nil {
			return next, fmt.Errorf("record a delivery: %w", err)
		}
	}
	return next, nil
}

func (o *Outbox) deliver(c *consumer, e entry) error {
	failure := c.consume(o.ctx, e)
	if failure == nil {
		return o.db.Write(func(tx *db.Tx) error { return tx.Do(`DELETE FROM outbox WHERE n = ?`, e.N) })
	}
	if o.ctx.Err() != nil {
		return nil
	}
	if e.Failures == 0 {
		o.log.Warn().Err(failure).Str("consumer", c.name).RawJSON("fact", e.Fact).Msg("this could not be done now, and will be tried again")
	}
	again := time.Now().Add(wake.Backoff(firstRetry, lastRetry, e.Failures+1))
	return o.db.Write(func(tx *db.Tx) error {
		return tx.Do(`UPDATE outbox SET failures = failures + 1, not_before = ? WHERE n = ?`, again.UnixMilli(), e.N)
	})
}
