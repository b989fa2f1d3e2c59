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
	"github.com/belay/belay/internal/turn"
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
	event.Grade
	Arm      string          `json:"arm"`
	Repeat   int             `json:"repeat" doc:"From 1."`
	Data     json.RawMessage `json:"data"`
	Agent    string          `json:"agent"`
	Model    string          `json:"model" doc:"The one that answered, or else the one that was asked for."`
	Duration *float64        `json:"duration" doc:"Of its last attempt, in seconds."`
	Attempts int             `json:"attempts"`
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
	Prompt    string  `db:"prompt"`
	Data      []byte  `db:"data"`
	Agent     string  `db:"agent"`
	Model     string  `db:"model"`
}

func (row itemRow) isFinished() bool { return row.Status != itemQueued && row.Status != itemRunning }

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
	l, err := loadLayout(m.env.DB.Read, b.ID)
	if err != nil {
		return nil, nil, err
	}
	rows, err := m.itemRows(b.ID, l, status, after, page.Limit+1)
	if err != nil {
		return nil, nil, err
	}
	rows, next := blocks.Paginate(page, rows, func(row itemRow) int64 { return int64(row.Item) })
	items := make([]ListedItem, len(rows))
	for i, row := range rows {
		items[i] = ListedItem{Index: row.Item, Prompt: row.Prompt}
		if items[i].ItemResult, err = m.resultOf(row, l, false); err != nil {
			return nil, nil, err
		}
	}
	return items, next, nil
}

// Results yields every item of a batch with its whole answer, in order, holding one answer at a time.
func (m *Manager) Results(b *Batch) iter.Seq2[ItemResult, error] {
	return func(yield func(ItemResult, error) bool) {
		l, err := loadLayout(m.env.DB.Read, b.ID)
		if err != nil {
			yield(ItemResult{}, err)
			return
		}
		for row, err := range m.everyRow(b, l) {
			var result ItemResult
			if err == nil {
				result, err = m.resultOf(row, l, true)
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

func (m *Manager) everyRow(b *Batch, l layout) iter.Seq2[itemRow, error] {
	return func(yield func(itemRow, error) bool) {
		for done := 0; done < b.Total; {
			rows, err := m.itemRows(b.ID, l, "", int64(done-1), blocksAtOnce)
			if len(rows) == 0 {
				yield(itemRow{}, cmp.Or(err, fault.New(fault.NotFound, "not_found", "batch %q has been deleted", b.ID)))
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			done += len(rows)
		}
	}
}

func (m *Manager) itemRows(batchID string, l layout, status string, after int64, limit int) (rows []itemRow, err error) {
	where, args := `trial.batch_id = ? AND trial.item > ?`, []any{shownPrompt, len(l.Arms), l.Items, len(l.Arms), batchID, after}
	if status != "" {
		where, args = where+` AND trial.status = ?`, append(args, status)
	}
	// own is at the position that layout.first gives.
	err = m.env.DB.Read.Select(&rows, `SELECT trial.item, trial.status, trial.block_id, trial.key,
			substr(coalesce(own.spec ->> 'prompt', defaults.spec ->> 'prompt'), 1, ?) AS prompt,
			coalesce(own.spec -> 'data', defaults.spec -> 'data') AS data,
			coalesce(own.spec ->> 'agent', defaults.spec ->> 'agent', '') AS agent,
			coalesce(own.spec ->> 'model', defaults.spec ->> 'model', '') AS model
		FROM batch_items trial
		CROSS JOIN item_specs own ON own.batch_id = trial.batch_id AND own.item = trial.item / ? % ? * ?
		CROSS JOIN batch_defaults defaults ON defaults.batch_id = trial.batch_id
		WHERE `+where+` ORDER BY trial.item LIMIT ?`, append(args, limit)...)
	return rows, db.While("read a batch's items", err)
}

func (m *Manager) resultOf(row itemRow, l layout, whole bool) (ItemResult, error) {
	t := l.at(row.Item)
	arm := l.Arms[t.arm]
	item := ItemResult{
		Key: row.Key, BlockID: row.BlockID, Status: row.Status, Arm: arm.Name, Repeat: t.repeat + 1, Data: row.Data,
		Agent: cmp.Or(arm.Agent, row.Agent), Model: cmp.Or(arm.Model, row.Model),
	}
	if row.isFinished() && row.Status != string(event.StatusOK) {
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
	attempts, took, err := turn.Tally(m.env.DB.Read, b.ID)
	if err != nil {
		return item, err
	}
	item.Usage, item.Attempts, item.Agent, item.Model = b.Usage.Own, attempts, b.Agent, cmp.Or(b.AnsweredBy, b.Model)
	if !row.isFinished() || b.Result == nil || string(b.Result.Status) != row.Status {
		return item, nil // its block's result, if any, is of an earlier attempt
	}
	if attempts > 0 {
		item.Duration = new(took.Seconds())
	}
	item.Grade = b.Result.Grade
	result := *b.Result
	if whole {
		result, err = filestore.WholeResult(m.env.DB.Read, result)
	}
	item.Text, item.Output, item.Error, item.Denied = result.Text, result.Output, result.Error, result.Denied
	return item, err
}
