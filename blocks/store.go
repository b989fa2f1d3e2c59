package blocks

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
)

// Store is all the blocks.
type Store struct {
	db        *db.DB
	files     *filestore.Store
	feed      feed
	facts     fact.Bus
	observers []Observer
	updating  map[string]bool // the blocks whose change is running; only the writer uses it
}

// New returns the store kept in database.
func New(database *db.DB, files *filestore.Store) *Store {
	return &Store{db: database, files: files, feed: newFeed(), updating: map[string]bool{}}
}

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
	err = r.Get(&state, `SELECT state FROM blocks WHERE id = ?`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", NotFound(id)
	}
	return state, db.While("read a block's state", err)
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
		return fmt.Errorf("create block %s: %w", b.ID, err)
	}
	if err := b.storeSharing(tx); err != nil {
		return err
	}
	s.announce(tx, b)
	if err := s.facts.Publish(tx, b.creationFacts()...); err != nil {
		return err
	}
	return s.observe(tx, nil, b)
}

// Update applies change to a block, publishes the facts of that, and returns the
// block as change left it. If nothing differs, nothing is written.
// It fails if change itself updates the same block, as one of the two would be lost.
func (s *Store) Update(tx *db.Tx, id string, change func(*Block) error) (*Block, error) {
	stored, b, err := load(tx, id)
	if err != nil {
		return nil, err
	}
	before, was := *b, b.outline()
	if err := s.apply(b, change); err != nil {
		return nil, err
	}
	written, err := s.write(tx, stored, b)
	if err != nil {
		return nil, err
	}
	if err := s.facts.Publish(tx, b.takeFacts(was)...); err != nil || !written {
		return b, err
	}
	return b, s.observe(tx, &before, b)
}

func (s *Store) apply(b *Block, change func(*Block) error) error {
	if s.updating[b.ID] {
		return fmt.Errorf("update block %s: another update of it is under way", b.ID)
	}
	s.updating[b.ID] = true
	defer delete(s.updating, b.ID)
	return change(b)
}

// write stores a block, unless it is the same as its row.
func (s *Store) write(tx *db.Tx, stored row, b *Block) (written bool, err error) {
	now := db.Now()
	b.derive(now)
	next, err := encode(b)
	if err != nil {
		return false, err
	}
	shown := next.Record != stored.Record || next.Progress != stored.Progress
	if !shown && next.Private == stored.Private {
		return false, nil
	}
	if next.Record != stored.Record {
		b.Version++
		b.UpdatedAt = now
		if next.Record, err = encodePart(b, &b.Record); err != nil {
			return false, err
		}
	}
	if err := updateRow(tx, append(changingColumns(b, next), stored.N)); err != nil {
		return false, fmt.Errorf("store block %s: %w", b.ID, err)
	}
	if shown {
		s.announce(tx, b)
	}
	return true, nil
}

// updateRow sets the indexed columns only if one differs, since setting them rewrites a page of each index.
func updateRow(tx *db.Tx, values []any) error {
	updated, err := tx.Count(`UPDATE blocks SET progress = ?6, private = ?7, record = ?8
		WHERE n = ?9 AND (state, session, archived, attention, unsettled) IS (?1, ?2, ?3, ?4, ?5)`, values...)
	if err != nil || updated > 0 {
		return err
	}
	return tx.Do(`UPDATE blocks SET state = ?, session = ?, archived = ?, attention = ?, unsettled = ?,
		progress = ?, private = ?, record = ? WHERE n = ?`, values...)
}

// Edit is Update for a change that cannot fail and whose outcome is not needed.
func (s *Store) Edit(tx *db.Tx, id string, change func(*Block)) error {
	_, err := s.Update(tx, id, func(b *Block) error {
		change(b)
		return nil
	})
	return err
}

// Delete removes a block at once. Its messages, log and files go to the trash: see EmptyTrash.
func (s *Store) Delete(tx *db.Tx, id string) error {
	b, err := Get(tx, id)
	if err != nil {
		return err
	}
	if err := s.facts.Publish(tx, b.deletionFacts()...); err != nil {
		return err
	}
	if err := tx.Do(`DELETE FROM blocks WHERE id = ?`, id); err != nil {
		return fmt.Errorf("delete block %s: %w", id, err)
	}
	if err := b.forgetSharing(tx); err != nil {
		return err
	}
	if err := tx.Do(`INSERT OR IGNORE INTO trash (block_id) VALUES (?)`, id); err != nil {
		return fmt.Errorf("put block %s in the trash: %w", id, err)
	}
	s.announce(tx, b)
	return s.observe(tx, b, nil)
}
