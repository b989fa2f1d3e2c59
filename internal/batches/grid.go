package batches

import (
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// GridRow is an item of which some trial has finished.
type GridRow struct {
	Index int        `json:"index" doc:"From 0."`
	Key   string     `json:"key"`
	Arms  []GridCell `json:"arms" nullable:"false" doc:"In the order of the batch's."`
}

// GridCell is an item in one arm.
type GridCell struct {
	Score
	Finished []GridTrial `json:"finished" nullable:"false"`
}

// GridTrial is a trial that has finished.
type GridTrial struct {
	Repeat  int            `json:"repeat" doc:"From 1."`
	BlockID *string        `json:"block_id" doc:"Null if its run has been deleted."`
	Verdict *event.Verdict `json:"verdict" enum:"pass,fail"`
}

// Grid returns a page of a batch's items by arms. With disagree, it has only those whose rate is not the same in every arm.
func (m *Manager) Grid(id string, disagree bool, page blocks.Page) ([]GridRow, *string, error) {
	from := m.env.DB.Read
	b, err := m.Batch(id)
	if err != nil {
		return nil, nil, err
	}
	after, err := page.Position(-1)
	if err != nil {
		return nil, nil, err
	}
	l, err := loadLayout(from, b.ID)
	if err != nil {
		return nil, nil, err
	}
	var items []scoredItem
	for item, err := range scoredItems(from, b, l, int(max(after, -1))+1) {
		if err != nil {
			return nil, nil, err
		}
		if !disagree || item.isDisputed() {
			items = append(items, item)
		}
		if len(items) > page.Limit {
			break
		}
	}
	items, next := blocks.Paginate(page, items, func(item scoredItem) int64 { return int64(item.index) })
	rows := make([]GridRow, len(items))
	for i, item := range items {
		if rows[i], err = gridRow(from, b.ID, l, item); err != nil {
			return nil, nil, err
		}
	}
	return rows, next, nil
}

func (item scoredItem) isDisputed() bool {
	graded := slices.DeleteFunc(slices.Clone(item.scores), func(s Score) bool { return s.Trials == 0 })
	return slices.ContainsFunc(graded, func(s Score) bool { return s.rate() != graded[0].rate() })
}

func gridRow(from db.Reader, batchID string, l layout, item scoredItem) (GridRow, error) {
	row := GridRow{Index: item.index, Key: item.key}
	for _, score := range item.scores {
		row.Arms = append(row.Arms, GridCell{Score: score, Finished: []GridTrial{}})
	}
	var trials []struct {
		Arm, Repeat int
		Verdict     *event.Verdict
		BlockID     *string `db:"block_id"`
	}
	err := from.Select(&trials, `SELECT arm, repeat, block_id, CASE passed WHEN 1 THEN 'pass' WHEN 0 THEN 'fail' END AS verdict
		FROM batch_trials t CROSS JOIN batch_items i ON i.batch_id = t.batch_id AND i.item = (repeat * ? + t.item) * ? + arm
		WHERE t.batch_id = ? AND t.item = ? ORDER BY arm, repeat`, l.Items, len(l.Arms), batchID, item.index)
	for _, t := range trials {
		cell := &row.Arms[t.Arm]
		cell.Finished = append(cell.Finished, GridTrial{Repeat: t.Repeat + 1, BlockID: t.BlockID, Verdict: t.Verdict})
	}
	return row, db.While("read an item's trials", err)
}
