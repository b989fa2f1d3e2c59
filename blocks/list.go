package blocks

import (
	"math"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// Filter selects blocks. Its zero value is all that are neither archived nor a batch's items.
type Filter struct {
	Kind      Kind   `query:"kind" enum:"session,run"`
	State     State  `query:"state" enum:"queued,running,needs_input,waiting,idle,done"`
	ParentID  string `query:"parent_id" doc:"A block's id, or none for the top level."`
	BatchID   string `query:"batch_id" doc:"A batch's items are listed only when asked for."`
	Attention bool   `query:"attention" doc:"Only those that need a person."`
	Archived  string `query:"archived" enum:"false,true,any"`
}

func (f Filter) where() (string, []any) {
	terms, args := []string{"batch_id IS nullif(?, '')"}, []any{f.BatchID}
	match := func(wanted bool, term string, values ...any) {
		if wanted {
			terms, args = append(terms, term), append(args, values...)
		}
	}
	match(f.Kind != "", "kind = ?", f.Kind)
	match(f.State != "", "state = ?", f.State)
	match(f.ParentID == "none", "parent_id IS NULL")
	match(f.ParentID != "none" && f.ParentID != "", "parent_id = ?", f.ParentID)
	match(f.Attention, "attention")
	match(f.Archived != "any", "archived = ?", f.Archived == "true")
	return strings.Join(terms, " AND "), args
}

// matches is where, for a block in hand.
func (f Filter) matches(b *Block) bool {
	is := func(id *string, wanted string) bool { return id == nil && wanted == "" || id != nil && *id == wanted }
	return is(b.BatchID, f.BatchID) &&
		(f.Kind == "" || b.Kind == f.Kind) &&
		(f.State == "" || b.State == f.State) &&
		(f.ParentID == "" || is(b.ParentID, f.ParentID) || f.ParentID == "none" && b.ParentID == nil) &&
		(!f.Attention || b.Attention) &&
		(f.Archived == "any" || b.Archived == (f.Archived == "true"))
}

// Page asks for part of a list.
type Page struct {
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before."`
}

// Position returns the row number that the cursor stands for, or first if there is no cursor.
func (p Page) Position(first int64) (int64, error) {
	if p.Cursor == "" {
		return first, nil
	}
	n, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil {
		return 0, fault.Field("cursor", "%q is not a next_cursor", p.Cursor)
	}
	return n, nil
}

// Paginate cuts rows, of which one more than the limit was asked for, to a page. It returns the next cursor, if any.
func Paginate[Row any](p Page, rows []Row, position func(Row) int64) ([]Row, *string) {
	if len(rows) <= p.Limit {
		return rows, nil
	}
	return rows[:p.Limit], new(strconv.FormatInt(position(rows[p.Limit-1]), 10))
}

// List returns a page of blocks, newest first, and the cursor of the next.
func List(r db.Reader, filter Filter, page Page) ([]*Block, *string, error) {
	before, err := page.Position(math.MaxInt64)
	if err != nil {
		return nil, nil, err
	}
	where, args := filter.where()
	var rows []row
	if err := r.Select(&rows, selectBlocks+`WHERE `+where+` AND n < ? ORDER BY n DESC LIMIT ?`,
		append(args, before, page.Limit+1)...); err != nil {
		return nil, nil, err
	}
	rows, next := Paginate(page, rows, func(r row) int64 { return r.N })
	list, err := decodeAll(r, rows)
	return list, next, err
}

// Subtree returns a block and its descendants, each after its parent.
func Subtree(r db.Reader, id string) ([]*Block, error) {
	list, err := query(r, `WHERE id IN (WITH RECURSIVE below(id) AS (
		VALUES (?) UNION ALL SELECT child.id FROM blocks child JOIN below ON child.parent_id = below.id
	) SELECT id FROM below) ORDER BY n`, id)
	if err == nil && len(list) == 0 {
		err = NotFound(id)
	}
	return list, err
}

// Unsettled returns the blocks of a kind that have work or a process, each after its parent.
func Unsettled(r db.Reader, kind Kind) ([]*Block, error) {
	return query(r, `WHERE unsettled AND kind = ? ORDER BY n`, kind)
}

// OwnersOfSession returns the sessions that hold a CLI's conversation, or are restoring it.
func OwnersOfSession(r db.Reader, sessionID string) ([]*Block, error) {
	return query(r, `WHERE session = ? AND kind = 'session' ORDER BY n`, sessionID)
}

// WorkingIn returns the top-level blocks whose cwd is dir or below it. It reads every block's record.
func WorkingIn(r db.Reader, worker, dir string) ([]*Block, error) {
	return query(r, `WHERE parent_id IS NULL AND record ->> 'worker' = ? AND instr((record ->> 'cwd') || '/', ?) = 1 ORDER BY n`, worker, dir+"/")
}

func query(r db.Reader, clauses string, args ...any) ([]*Block, error) {
	var rows []row
	if err := r.Select(&rows, selectBlocks+clauses, args...); err != nil {
		return nil, err
	}
	return decodeAll(r, rows)
}

func decodeAll(r db.Reader, rows []row) ([]*Block, error) {
	list := make([]*Block, len(rows))
	for i, stored := range rows {
		var err error
		if list[i], err = stored.decode(r); err != nil {
			return nil, err
		}
	}
	return list, nil
}
