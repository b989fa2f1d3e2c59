package blocks

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// Store is all the blocks.
type Store struct {
	db        *db.DB
	files     *filestore.Store
	feed      feed
	observers []Observer
}

// Observer is told of every change, inside its transaction, so that what
// follows from it commits with it. before is nil for a new block, and after
// for a deleted one. before is a shallow copy: compare only its plain values.
type Observer func(tx *db.Tx, before, after *Block) error

// New returns the store kept in database.
func New(database *db.DB, files *filestore.Store) *Store {
	return &Store{db: database, files: files, feed: newFeed()}
}

// Observe adds an observer. It is part of wiring, and is not safe once writes have begun.
func (s *Store) Observe(observer Observer) { s.observers = append(s.observers, observer) }

// NewID returns an id for a block, or for anything else that needs one.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// NotFound is the error for a block that does not exist.
func NotFound(id string) error { return fault.New(fault.NotFound, "not_found", "no block %q", id) }

// Get returns a block.
func Get(r db.Reader, id string) (*Block, error) {
	_, b, err := load(r, id)
	return b, err
}

// StateOf returns a block's state, without reading the rest of it.
func StateOf(r db.Reader, id string) (state State, err error) {
	if err = r.Get(&state, `SELECT state FROM blocks WHERE id = ?`, id); errors.Is(err, sql.ErrNoRows) {
		err = NotFound(id)
	}
	return state, err
}

// Create stores a new block, giving it an id unless it has one.
func (s *Store) Create(tx *db.Tx, b *Block) error {
	if b.ID == "" {
		b.ID = NewID()
	}
	if b.Private.RootID == "" {
		b.Private.RootID = b.ID
	}
	if b.Meta == nil {
		b.Meta = Meta{}
	}
	now := db.Now()
	b.Version, b.CreatedAt, b.UpdatedAt = 1, now, now
	b.derive(now)
	encoded, err := encode(b)
	if err != nil {
		return err
	}
	if err := tx.Do(`INSERT INTO blocks (state, session, archived, attention, unsettled, progress, private, record,
		id, kind, parent_id, root_id, batch_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		append(changingColumns(b, encoded), b.ID, b.Kind, b.ParentID, b.Private.RootID, b.BatchID)...); err != nil {
		return err
	}
	s.announce(tx, b)
	return s.observe(tx, nil, b)
}

// Update applies change to a block, and returns the outcome. If nothing
// differs, nothing is written. change must not itself update the same block.
func (s *Store) Update(tx *db.Tx, id string, change func(*Block) error) (*Block, error) {
	stored, b, err := load(tx, id)
	if err != nil {
		return nil, err
	}
	before := *b
	if err := change(b); err != nil {
		return nil, err
	}
	now := db.Now()
	b.derive(now)

	next, err := encode(b)
	if err != nil {
		return nil, err
	}
	shown := next.Record != stored.Record || next.Progress != stored.Progress
	if !shown && next.Private == stored.Private {
		return b, nil
	}
	if next.Record != stored.Record {
		b.Version++
		b.UpdatedAt = now
		if next.Record, err = encodePart(b, &b.Record); err != nil {
			return nil, err
		}
	}
	if err := tx.Do(`UPDATE blocks SET state = ?, session = ?, archived = ?, attention = ?, unsettled = ?,
		progress = ?, private = ?, record = ? WHERE n = ?`, append(changingColumns(b, next), stored.N)...); err != nil {
		return nil, err
	}
	if shown {
		s.announce(tx, b)
	}
	return b, s.observe(tx, &before, b)
}

// Edit is Update for a change that cannot fail and whose outcome is not needed.
func (s *Store) Edit(tx *db.Tx, id string, change func(*Block)) error {
	_, err := s.Update(tx, id, func(b *Block) error {
		change(b)
		return nil
	})
	return err
}

func (s *Store) observe(tx *db.Tx, before, after *Block) error {
	for _, observer := range s.observers {
		if err := observer(tx, before, after); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes a block at once. Its messages, log and files go to the trash: see EmptyTrash.
func (s *Store) Delete(tx *db.Tx, id string) error {
	b, err := Get(tx, id)
	if err != nil {
		return err
	}
	if err := tx.Do(`DELETE FROM blocks WHERE id = ?`, id); err != nil {
		return err
	}
	if err := tx.Do(`INSERT OR IGNORE INTO trash (block_id) VALUES (?)`, id); err != nil {
		return err
	}
	s.announce(tx, b)
	return s.observe(tx, b, nil)
}
