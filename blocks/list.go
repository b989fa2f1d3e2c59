package blocks

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// anyBatch, as a batch's id, stands for every batch and for none.
const anyBatch = "any"

// Filter selects blocks. Its zero value is all that are neither archived nor a batch's items.
type Filter struct {
	Kind      Kind   `query:"kind" enum:"session,run"`
	State     State  `query:"state" enum:"queued,running,needs_input,waiting,idle,done"`
	ParentID  string `query:"parent_id" doc:"A block's id, or none for the top level."`
	BatchID   string `query:"batch_id" doc:"A batch's items are listed only when asked for: by its id, or with any along with all other blocks."`
	Attention bool   `query:"attention" doc:"Only those that need a person."`
	Archived  string `query:"archived" enum:"false,true,any"`
	Name      string `query:"q" maxLength:"200" doc:"Part of the name, in any case."`
}

func (f Filter) where() (string, []any) {
	terms, args := []string{"true"}, []any{}
	match := func(wanted bool, term string, values ...any) {
		if wanted {
			terms, args = append(terms, term), append(args, values...)
		}
	}
	match(f.BatchID != anyBatch, "batch_id IS nullif(?, '')", f.BatchID)
	match(f.Name != "", "CASE WHEN json_valid(record) THEN record ->> 'name' GLOB ? END", containsInAnyCase(f.Name))
	match(f.Kind != "", "kind = ?", f.Kind)
	match(f.State != "", "state = ?", f.State)
	match(f.ParentID == "none", "parent_id IS NULL")
	match(f.ParentID != "none" && f.ParentID != "", "parent_id = ?", f.ParentID)
	match(f.Attention, "attention")
	match(f.Archived != "any", "archived = ?", f.Archived == "true")
	return strings.Join(terms, " AND "), args
}

// index names the one that passes over fewest blocks, which SQLite has no statistics to find.
func (f Filter) index() string {
	switch {
	case f.ParentID != "none" && f.ParentID != "":
		return "INDEXED BY blocks_by_parent"
	case f.Attention:
		return "INDEXED BY blocks_attention"
	case f.State != "" && (!f.State.Settled() || f.BatchID == anyBatch):
		return "INDEXED BY blocks_by_state"
	case f.BatchID != anyBatch:
		return byBatchAndArchived
	default:
		return "NOT INDEXED"
	}
}

const byBatchAndArchived = "INDEXED BY blocks_listed"

// numbers returns a query for the row numbers of the blocks before a position, which takes an ORDER BY n without sorting.
func (f Filter) numbers(before int64) (string, []any) {
	if f.Archived == "any" && f.index() == byBatchAndArchived { // each half of that is in order, and SQLite merges them
		shown, hidden := f, f
		shown.Archived, hidden.Archived = "false", "true"
		first, firstArgs := shown.numbers(before)
		second, secondArgs := hidden.numbers(before)
		return first + ` UNION ALL ` + second, append(firstArgs, secondArgs...)
	}
	where, args := f.where()
	return `SELECT n FROM blocks ` + f.index() + ` WHERE ` + where + ` AND n < ?`, append(args, before)
}

// containsInAnyCase returns a pattern for GLOB, since SQLite's LIKE knows only the cases of ASCII.
func containsInAnyCase(text string) string {
	var pattern strings.Builder
	for _, r := range text {
		if lower, upper := unicode.ToLower(r), unicode.ToUpper(r); lower != upper || strings.ContainsRune("*?[", r) {
			pattern.WriteString("[" + string(lower) + string(upper) + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return "*" + pattern.String() + "*"
}

// traits is what a Filter looks at in a block.
type traits struct {
	Kind                Kind
	State               State
	Name                string
	ParentID, BatchID   *string
	Attention, Archived bool
}

func traitsOf(b *Block) traits {
	return traits{b.Kind, b.State, b.Name, b.ParentID, b.BatchID, b.Attention, b.Archived}
}

// matches is where, for a block in hand.
func (f Filter) matches(b traits) bool {
	is := func(id *string, wanted string) bool { return id == nil && wanted == "" || id != nil && *id == wanted }
	return (f.BatchID == anyBatch || is(b.BatchID, f.BatchID)) &&
		strings.Contains(strings.ToLower(b.Name), strings.ToLower(f.Name)) &&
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
	numbers, args := filter.numbers(before)
	var rows []row
	if err := r.Select(&rows, selectBlocks+`WHERE n IN (`+numbers+` ORDER BY n DESC LIMIT ?) ORDER BY n DESC`,
		append(args, page.Limit+1)...); err != nil {
		return nil, nil, fmt.Errorf("list blocks: %w", err)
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

func query(r db.Reader, clauses string, args ...any) ([]*Block, error) {
	var rows []row
	if err := r.Select(&rows, selectBlocks+clauses, args...); err != nil {
		return nil, fmt.Errorf("read blocks: %w", err)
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
