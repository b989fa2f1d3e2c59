package batches

import (
	"cmp"
	"encoding/json"
	"iter"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

// shownPrompt is how many characters of its prompt a listed item has.
const shownPrompt = 2000

// ItemResult is how far one item has come. Until it is finished it has no text, output or error.
type ItemResult struct {
	Key     string          `json:"key"`
	BlockID *string         `json:"block_id" doc:"Null until it first starts."`
	Status  string          `json:"status" enum:"queued,running,ok,error,timeout,cancelled,interrupted"`
	Text    string          `json:"text"`
	Output  json.RawMessage `json:"output"`
	Error   *event.Error    `json:"error"`
	Denied  []event.Denial  `json:"denied,omitempty"`
	Usage   event.Usage     `json:"usage" doc:"Of all its attempts."`
}

// ListedItem is an ItemResult for a table, where a very long answer has only its beginning.
type ListedItem struct {
	Index  int    `json:"index" doc:"From 0."`
	Prompt string `json:"prompt" doc:"Its first 2,000 characters."`
	ItemResult
}

type itemRow struct {
	Item      int     `db:"item"`
	Status    string  `db:"status"`
	NotBefore int64   `db:"not_before"`
	BlockID   *string `db:"block_id"`
	Key       string  `db:"key"`
	Spec      []byte  `db:"spec"`
	Prompt    string  `db:"prompt"`
}

func loadDefaults(from db.Reader, batchID string) (*runspec.Spec, error) {
	var data []byte
	if err := from.Get(&data, `SELECT spec FROM batch_defaults WHERE batch_id = ?`, batchID); err != nil {
		return nil, err
	}
	defaults := new(runspec.Spec)
	return defaults, json.Unmarshal(data, defaults)
}

// Items returns a page of a batch's items, in order: those with a status, unless that is empty.
func (m *Manager) Items(id, status string, page blocks.Page) ([]ListedItem, *string, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, nil, err
	}
	after, err := page.Position(-1)
	if err != nil {
		return nil, nil, err
	}
	rows, err := m.itemRows(b.ID, status, after, page.Limit+1)
	if err != nil {
		return nil, nil, err
	}
	rows, next := blocks.Paginate(page, rows, func(row itemRow) int64 { return int64(row.Item) })
	items := make([]ListedItem, len(rows))
	for i, row := range rows {
		items[i] = ListedItem{Index: row.Item, Prompt: row.Prompt}
		if items[i].ItemResult, err = m.resultOf(row, false); err != nil {
			return nil, nil, err
		}
	}
	return items, next, nil
}

// Results yields every item of a batch with its whole answer, in order, holding one answer at a time.
func (m *Manager) Results(b *Batch) iter.Seq2[ItemResult, error] {
	return func(yield func(ItemResult, error) bool) {
		for done := 0; done < b.Total; {
			rows, err := m.itemRows(b.ID, "", int64(done-1), blocksAtOnce)
			if len(rows) == 0 {
				yield(ItemResult{}, cmp.Or(err, fault.New(fault.NotFound, "not_found", "batch %q has been deleted", b.ID)))
				return
			}
			for _, row := range rows {
				if !yield(m.resultOf(row, true)) {
					return
				}
			}
			done += len(rows)
		}
	}
}

func (m *Manager) itemRows(batchID, status string, after int64, limit int) (rows []itemRow, err error) {
	where, args := `batch_id = ? AND item > ?`, []any{shownPrompt, batchID, after}
	if status != "" {
		where, args = where+` AND status = ?`, append(args, status)
	}
	err = m.env.DB.Read.Select(&rows, `SELECT item, status, block_id, key,
		substr(coalesce(item.spec ->> 'prompt', defaults.spec ->> 'prompt'), 1, ?) AS prompt
		FROM batch_items item JOIN batch_defaults defaults USING (batch_id) WHERE `+where+` ORDER BY item LIMIT ?`, append(args, limit)...)
	return rows, err
}

func (m *Manager) resultOf(row itemRow, whole bool) (ItemResult, error) {
	item := ItemResult{Key: row.Key, BlockID: row.BlockID, Status: row.Status}
	finished := row.Status != itemQueued && row.Status != itemRunning
	if finished && row.Status != string(event.StatusOK) {
		item.Error = &event.Error{Code: row.Status, Message: "The item did not start, or its run has been deleted."}
	}
	if row.BlockID == nil {
		return item, nil
	}
	b, err := blocks.Get(m.env.DB.Read, *row.BlockID)
	if fault.Is(err, fault.NotFound) {
		return item, nil
	} else if err != nil {
		return item, err
	}
	item.Usage = b.Usage.Own
	if !finished || b.Result == nil || string(b.Result.Status) != row.Status {
		return item, nil // its block's result, if any, is of an earlier attempt
	}
	result := *b.Result
	if whole {
		result, err = filestore.WholeResult(m.env.DB.Read, result)
	}
	item.Text, item.Output, item.Error, item.Denied = result.Text, result.Output, result.Error, result.Denied
	return item, err
}
