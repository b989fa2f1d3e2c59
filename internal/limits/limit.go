// Package limits keeps the usage limits that accounts have met, and the line of what waits for each.
//
// An account is a profile on one machine. A turn that ends as rate_limited records a Limit, and
// from then on the gate has the account's queued work join that limit's line. What is in
// a line is only a row: it has no slot, process or goroutine.
//
// The Keeper moves the lines. At the reset it gives a pass to the first in line. If the
// model answers, the limit is forgotten and the rest are let go. If the limit is met again,
// all wait for the new reset or for a pause that grows, until the Keeper gives up on
// the sessions and runs. A batch is never given up on: it goes on trying.
package limits

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/wake"
)

const (
	// The pause when no reset is named. maxTries of them outlast a five-hour window.
	firstPause = 30 * time.Second
	maxPause   = 15 * time.Minute
	maxTries   = 24
	// trustedResets is how many tries may fail before a reset that is sooner than the pause is no longer believed.
	trustedResets = 2
	// maxWait is the furthest reset that is waited for: that of a weekly window.
	maxWait = 8 * 24 * time.Hour
)

// Limit is a usage limit that an account has met.
type Limit struct {
	Worker string `json:"worker"`
	Agent  string `json:"agent"`
	// Model, unless empty, is in the name of every model that the limit is confined to.
	Model string `json:"model,omitempty"`
	// Choices are the model settings of the blocks that have met it, since an alias or the default hides the name.
	Choices []string `json:"choices,omitempty"`

	// FirstMet and LastMet are when a turn first and last ended at it.
	FirstMet time.Time `json:"first_met"`
	LastMet  time.Time `json:"last_met"`
	// Until is when to try again. It is nil once that time has come.
	Until *time.Time `json:"until"`
	// Named says that Until is the agent's word, and not a pause of Belay's.
	Named bool `json:"named,omitempty"`
	// Tries counts those that were made when it should have lifted, and failed.
	Tries int `json:"tries,omitempty"`
	// GaveUp, unless empty, says why only batches still wait for it.
	GaveUp string `json:"gave_up,omitempty"`
	// Revision rises whenever its Reason changes. What waits with a lower one has yet to be told.
	Revision int `json:"revision"`
}

func (l *Limit) id() string { return string(event.JSON([]string{l.Worker, l.Agent, l.Model})) }

func (l *Limit) appliesTo(b *blocks.Block) bool {
	if l.Worker != b.Worker || l.Agent != b.Agent {
		return false
	}
	return slices.Contains(l.Choices, b.Model) || strings.Contains(strings.ToLower(cmp.Or(b.Model, b.AnsweredBy)), l.Model)
}

// AwaitsNamedReset reports whether the time that the agent named for its end is yet to come.
func (l *Limit) AwaitsNamedReset() bool { return l.Named && l.Until != nil && l.Until.After(db.Now()) }

// Reason is what the work that it holds up shows.
func (l *Limit) Reason() event.Reason {
	subject := l.subject()
	why := event.Reason{Code: event.ReasonRateLimited, Until: l.Until}
	switch {
	case l.GaveUp != "":
		why.Message, why.Until = subject+" "+l.GaveUp+", so Belay has given up waiting", nil
	case l.Until == nil:
		why.Message = subject + " may have lifted, and one turn tries it first"
	case l.Named:
		why.Message = subject + " has been reached"
	case l.Tries == 0:
		why.Message = subject + " has been reached, with no reset named, and is tried again after a pause"
	default:
		why.Message = fmt.Sprintf("%s still holds after try %d of %d, and is tried again after a pause", subject, l.Tries, maxTries)
	}
	return why
}

func (l *Limit) subject() string {
	if l.Model == "" {
		return "The usage limit of " + l.Agent
	}
	return "The usage limit of " + l.Agent + " for " + l.Model
}

// reasonForBatch is Reason for a batch, which has a next try whatever became of the others.
func (l *Limit) reasonForBatch() event.Reason {
	if l.GaveUp == "" {
		return l.Reason()
	}
	return event.Reason{Code: event.ReasonRateLimited, Message: l.subject() + " " + l.GaveUp + ", and the batch keeps trying", Until: l.Until}
}

// reasonFor is Reason for a block. A session that waits for a person is promised no try, and shows only a reset that the agent named.
func (l *Limit) reasonFor(b *blocks.Block) event.Reason {
	if b.Kind == blocks.Run || b.AwaitsReset() || l.GaveUp != "" || l.AwaitsNamedReset() {
		return l.Reason()
	}
	return mayHaveLifted()
}

func mayHaveLifted() event.Reason {
	return event.Reason{Code: event.ReasonRateLimited, Message: "A usage limit stopped it, and may have lifted since"}
}

// meet notes that a turn has ended at the limit. A reset that is past counts as none.
func (l *Limit) meet(reset *time.Time, now time.Time) {
	wasDue := l.Until == nil
	if wasDue && !l.LastMet.IsZero() {
		l.Tries++
	}
	l.LastMet = now
	named := reset != nil && reset.After(now)
	if !named && !wasDue {
		return // it was tried before its time, and has said nothing new
	}
	tooFar := named && reset.Sub(now) > maxWait
	if l.GaveUp != "" && named && !tooFar {
		l.Tries = 0 // there is an end to wait for again
	}
	l.Revision++
	afterPause := now.Add(wake.Backoff(firstPause, maxPause, l.Tries+1))
	l.GaveUp, l.Until, l.Named = "", &afterPause, false
	switch {
	case tooFar:
		l.GaveUp, l.Until = "is said to last until "+reset.UTC().Format("2 January 2006"), new(now.Add(maxPause))
	case l.Tries >= maxTries:
		l.GaveUp = fmt.Sprintf("still holds after %d tries", l.Tries)
	case named && (l.Tries < trustedResets || reset.After(afterPause)):
		l.Until, l.Named = new(reset.UTC()), true
	}
}

// all returns every limit. There are never more than a few.
func all(r db.Reader) ([]*Limit, error) {
	var rows []struct {
		ID     string `db:"id"`
		Record []byte `db:"record"`
	}
	if err := r.Select(&rows, `SELECT id, record FROM limits ORDER BY id`); err != nil {
		return nil, fmt.Errorf("read the usage limits: %w", err)
	}
	var limits []*Limit
	for _, row := range rows {
		l, stored := new(Limit), db.Stored{Source: "limits.record", Key: row.ID, Data: row.Record}
		if stored.Decode(r, l) {
			limits = append(limits, l)
		}
	}
	return limits, nil
}

// Over returns the limit that applies to a block, or nil. Of several, it is the one that lasts longest.
func Over(r db.Reader, b *blocks.Block) (longest *Limit, err error) {
	limits, err := all(r)
	for _, l := range limits {
		if l.appliesTo(b) && (longest == nil || longest.Until == nil || l.Until != nil && l.Until.After(*longest.Until)) {
			longest = l
		}
	}
	return longest, err
}

func (l *Limit) store(tx *db.Tx) error {
	return db.While("store a usage limit", tx.Do(`INSERT OR REPLACE INTO limits (id, record) VALUES (?, ?)`, l.id(), db.JSON(l)))
}

func (l *Limit) forget(tx *db.Tx) error {
	return db.While("forget a usage limit", tx.Do(`DELETE FROM limits WHERE id = ?`, l.id()))
}
