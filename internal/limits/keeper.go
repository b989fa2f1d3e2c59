package limits

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
)

const (
	// passTimeout is how long the next in line waits for one with a pass that has had neither an answer nor a refusal.
	passTimeout = 5 * time.Minute
	// watchEvery is how often one with a pass is looked at, as it may be stopped or fail in many ways.
	watchEvery = time.Second
	// headStart is the longest that the next in line waits for a session to ask for its slot.
	headStart = time.Second
	// toldAtOnce bounds the waiters that one commit brings up to date.
	toldAtOnce = 100
)

// Config is what a Keeper works with.
type Config struct {
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
	// AwaitOwner returns once a session that was let go has asked for its slot.
	AwaitOwner func(ctx context.Context, blockID string) error
	Log        zerolog.Logger
}

// Keeper moves the lines of all limits, with one goroutine. It works from what is stored alone.
type Keeper struct {
	db         *db.DB
	files      *filestore.Store
	blocks     *blocks.Store
	awaitOwner func(context.Context, string) error
	log        zerolog.Logger

	// freed is the session that the last step let go, if any.
	freed   string
	woken   chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewKeeper returns a keeper. It lets nothing go before Start.
func NewKeeper(config Config) *Keeper {
	ctx, stop := context.WithCancel(context.Background())
	return &Keeper{
		db: config.DB, files: config.Files, blocks: config.Blocks, awaitOwner: config.AwaitOwner, log: config.Log,
		woken: make(chan struct{}, 1), ctx: ctx, stop: stop,
	}
}

// Start follows the recovery of the owners, which leave alone what is in a line.
func (k *Keeper) Start() { k.running.Go(k.run) }

// Close lets nothing more go.
func (k *Keeper) Close() error {
	k.stop()
	k.running.Wait()
	return nil
}

func (k *Keeper) wakeAfter(tx *db.Tx) { tx.OnCommit(func() { wake.Up(k.woken) }) }

func (k *Keeper) run() {
	for k.ctx.Err() == nil {
		var alarm time.Time
		wake.Retry(k.ctx, k.log, "usage limits", func() error {
			return k.db.Write(func(tx *db.Tx) (err error) {
				alarm, err = k.step(tx)
				return err
			})
		})
		k.letAskFirst()
		wake.Wait(k.ctx, k.woken, alarm)
	}
}

// letAskFirst keeps the next in line from overtaking the session that has just been let go.
func (k *Keeper) letAskFirst() {
	if k.freed == "" {
		return
	}
	ctx, cancel := context.WithTimeout(k.ctx, headStart)
	defer cancel()
	_ = k.awaitOwner(ctx, k.freed) // it only loses its place
	k.freed = ""
}

// step does a little of what is due. It returns when to call it again, or the zero time if no limit is known.
func (k *Keeper) step(tx *db.Tx) (alarm time.Time, err error) {
	limits, err := all(tx)
	if err != nil {
		return alarm, err
	}
	known := []string{}
	for _, l := range limits {
		next, err := k.advance(tx, l)
		if err != nil {
			return alarm, err
		}
		if alarm.IsZero() || next.Before(alarm) {
			alarm = next
		}
		known = append(known, l.id())
	}
	// One in each commit, so that they ask for their slots in order.
	freed, err := firstOutside(tx, known)
	if err != nil || len(freed) == 0 {
		return alarm, err
	}
	if err := Leave(tx, freed[0].ID); err != nil || freed[0].Pass > 0 { // one with a pass has gone already
		return db.Now(), err
	}
	return db.Now(), k.letGo(tx, freed[0])
}

// advance is step for one limit.
func (k *Keeper) advance(tx *db.Tx, l *Limit) (alarm time.Time, err error) {
	now := db.Now()
	if l.Until != nil && !l.Until.After(now) {
		l.Until = nil
		l.Revision++
		if err := l.store(tx); err != nil {
			return now, err
		}
	}
	behind, err := waiters(tx, `WHERE limit_id = ? AND pass = 0 AND told < ? LIMIT ?`, l.id(), l.Revision, toldAtOnce)
	if err != nil {
		return now, err
	}
	for _, w := range behind {
		if err := k.tell(tx, l, w); err != nil {
			return now, err
		}
	}
	switch {
	case len(behind) > 0:
		return now, nil
	case l.Until == nil:
		return k.try(tx, l)
	default:
		return *l.Until, nil
	}
}

// try sees that one in a limit's line has a pass. With nothing left to find out whether the limit holds, it is forgotten.
func (k *Keeper) try(tx *db.Tx, l *Limit) (alarm time.Time, err error) {
	now := db.Now()
	holders, err := waiters(tx, `WHERE limit_id = ? AND pass > 0`, l.id())
	if err != nil {
		return now, err
	}
	for _, w := range holders {
		atWork, err := isAtWork(tx, w)
		switch {
		case err != nil:
			return now, err
		case !atWork:
			return now, Leave(tx, w.ID)
		case now.Sub(time.UnixMilli(w.Pass)) < passTimeout:
			return now.Add(watchEvery), nil
		}
	}
	next, err := waiters(tx, `WHERE limit_id = ? AND pass = 0 ORDER BY n LIMIT 1`, l.id())
	switch {
	case err != nil:
		return now, err
	case len(next) == 0 && len(holders) == 0:
		return now, l.forget(tx)
	case len(next) == 0: // nothing is held up
		return now.Add(passTimeout), nil
	}
	if err := givePass(tx, next[0].ID); err != nil {
		return now, err
	}
	return now, k.letGo(tx, next[0])
}

// isAtWork reports whether one with a pass may yet use it. A batch passes it on to an item as soon as it has a slot.
func isAtWork(r db.Reader, w waiter) (bool, error) {
	if w.IsBatch {
		return db.Now().Sub(time.UnixMilli(w.Pass)) < passTimeout, nil
	}
	b, err := blocks.Get(r, w.ID)
	if err != nil {
		return false, fault.OKIfDeleted(err)
	}
	return b.InTurn() || b.Private.QueuedMessages > 0, nil
}

// letGo ends a wait. A session that does not go on by itself only stops naming the limit's end.
func (k *Keeper) letGo(tx *db.Tx, w waiter) error {
	if w.IsBatch {
		return k.blocks.Facts().Publish(tx, fact.LimitWaitEnded{Block: w.batch()})
	}
	return k.edit(tx, w, func(b *blocks.Block, inbox blocks.Inbox) error {
		switch {
		case b.Kind == blocks.Run:
			b.SetWaiting(nil)
			b.Emit(fact.LimitWaitEnded{Block: b.Ref()})
		case b.AwaitsReset() && !b.Private.Stopping:
			k.freed = b.ID
			return inbox.GoOnAfterLimit()
		default:
			b.ShowLimit(mayHaveLifted())
		}
		return nil
	})
}

// giveUp leaves a session or a run to a person.
func (k *Keeper) giveUp(tx *db.Tx, l *Limit, w waiter) error {
	if err := Leave(tx, w.ID); err != nil {
		return err
	}
	why := l.Reason()
	return k.edit(tx, w, func(b *blocks.Block, _ blocks.Inbox) error {
		if b.Kind == blocks.Session && !b.AwaitsReset() {
			b.ShowLimit(why)
			return nil
		}
		b.Emit(fact.LimitGivenUp{Block: b.Ref(), Reason: why})
		if b.Kind == blocks.Run {
			return nil // its owner ends it
		}
		b.GiveUpOnLimit(why)
		_, err := k.files.Append(tx, b.ID, event.Notice(why.Message+"."))
		return err
	})
}

// edit changes a waiter's block, unless that has finished or gone. One that fails
// for a fault of its own is passed over, so that it holds up no other.
func (k *Keeper) edit(tx *db.Tx, w waiter, change func(*blocks.Block, blocks.Inbox) error) error {
	err := fault.OKIfDeleted(tx.Attempt(func() error {
		_, err := k.blocks.UpdateInbox(tx, w.ID, func(b *blocks.Block, inbox blocks.Inbox) error {
			if b.Private.Finished {
				return nil
			}
			return change(b, inbox)
		})
		return err
	}))
	if db.IsMachinesFault(err) {
		return fmt.Errorf("update block %s, which waits for a usage limit: %w", w.ID, err)
	} else if err != nil {
		k.log.Error().Err(err).Str("block", w.ID).Msg("a block that waits for a usage limit could not be updated, and is left as it is")
	}
	return nil
}
