package usage

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// Query asks for a report.
type Query struct {
	GroupBy string `query:"group_by" enum:"day,model,agent,block,batch" default:"day" doc:"batch is like block, but the items of a batch are one group."`
	From    string `query:"from" doc:"The first moment that counts, or the first day."`
	To      string `query:"to" doc:"The first moment that no longer counts, or the last day that does."`
	Zone    string `query:"tz" doc:"The time zone of all days, such as Europe/Paris. By default UTC."`
	Limit   int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Cursor  string `query:"cursor" doc:"The next_cursor of the page before."`
}

// Report is what was spent in some period, by blocks that may have been deleted since.
type Report struct {
	Total      event.Usage `json:"total" doc:"Of all groups, on every page."`
	Groups     []Group     `json:"groups" doc:"Days in order; any others, the costliest first."`
	NextCursor *string     `json:"next_cursor"`
}

// Group is the part of a report that has one key.
type Group struct {
	Key     string `json:"key" doc:"A day, a model, an agent, or the id of a block or a batch."`
	Name    string `json:"name,omitempty" doc:"A block's or a batch's."`
	BatchID string `json:"batch_id,omitempty" doc:"The batch that the group is, or is an item of. An item that has been deleted has none."`
	event.Usage
}

// Summarize adds up the ledger, in one pass so that the total agrees with the groups.
func Summarize(r db.Reader, q Query) (Report, error) {
	days, err := calendarOf(q.Zone)
	if err != nil {
		return Report{}, err
	}
	from, badFrom := days.moment("from", q.From, 0, 0)
	to, badTo := days.moment("to", q.To, 1, math.MaxInt64)
	skip, badCursor := blocks.Page{Cursor: q.Cursor}.Position(0)
	if err := cmp.Or(badFrom, badTo, badCursor); err != nil {
		return Report{}, err
	} else if to < from {
		return Report{}, fault.Field("to", "it is before from")
	}

	by := groupingOf(q.GroupBy)
	sums, err := by.addUp(r, from, to)
	if err != nil {
		return Report{}, fmt.Errorf("add up the ledger: %w", err)
	}
	if by.key == quarterOfRow {
		sums = days.gather(sums)
	}

	report := Report{Groups: []Group{}}
	for i, sum := range sums {
		spent := sum.usage()
		report.Total = report.Total.Plus(spent)
		switch {
		case int64(i) < skip:
		case len(report.Groups) < q.Limit:
			report.Groups = append(report.Groups, Group{Key: sum.Key, Name: sum.Name, BatchID: sum.Batch, Usage: spent})
		case report.NextCursor == nil:
			report.NextCursor = new(strconv.Itoa(i))
		}
	}
	return report, nil
}

// grouping is the SQL for a group's key, name, batch and place, and for the tables that they need.
type grouping struct{ key, name, batch, order, join string }

func groupingOf(by string) grouping {
	const (
		none           = "''"
		costliestFirst = "cost DESC, input + output DESC, key"
		// The ledger names no batch, so an item is known as one for as long as its block exists.
		withBatches = "LEFT JOIN blocks ON blocks.id = ledger.block_id LEFT JOIN batches ON batches.id = blocks.batch_id"
		batch       = "coalesce(batches.id, '')"
		batchName   = "CASE WHEN json_valid(batches.record) THEN batches.record ->> 'name' END"
	)
	switch by {
	case "model", "agent":
		return grouping{key: by, name: none, batch: none, order: costliestFirst}
	case "block":
		return grouping{key: "block_id", name: "block_name", batch: batch, order: costliestFirst, join: withBatches}
	case "batch":
		return grouping{
			key: "coalesce(batches.id, block_id)", name: "coalesce(" + batchName + ", block_name)",
			batch: batch, order: costliestFirst, join: withBatches,
		}
	default:
		return grouping{key: quarterOfRow, name: none, batch: none, order: "key"}
	}
}

func (g grouping) addUp(r db.Reader, from, to int64) ([]sum, error) {
	var sums []sum
	// With one max() in a query, SQLite takes bare columns from that row: here, a block's latest name.
	err := r.Select(&sums, `SELECT `+g.key+` AS key, `+g.name+` AS name, `+g.batch+` AS batch, max(ledger.n) AS latest,
			sum(input_tokens) AS input, sum(output_tokens) AS output, sum(cache_read_tokens) AS cacheread, sum(cache_write_tokens) AS cachewrite,
			sum(cost_usd) AS cost, sum(estimated) > 0 AS estimated, sum(incomplete) > 0 AS incomplete
		FROM ledger `+g.join+` WHERE time >= ? AND time < ? GROUP BY key ORDER BY `+g.order, from, to)
	return sums, err
}

// sum is some rows of the ledger, added up.
type sum struct {
	Key, Name, Batch                     string
	Input, Output, CacheRead, CacheWrite int64
	Cost                                 *float64
	Estimated, Incomplete                bool
	Latest                               int64 // selected only for its effect on Name
}

// add leaves the cost unrounded, unlike event.Usage.Plus.
func (s *sum) add(more sum) {
	s.Input += more.Input
	s.Output += more.Output
	s.CacheRead += more.CacheRead
	s.CacheWrite += more.CacheWrite
	s.Estimated = s.Estimated || more.Estimated
	s.Incomplete = s.Incomplete || more.Incomplete
	if s.Cost == nil {
		s.Cost = more.Cost
	} else if more.Cost != nil {
		s.Cost = new(*s.Cost + *more.Cost)
	}
}

func (s *sum) usage() event.Usage {
	return event.Usage{}.Plus(event.Usage{ // which rounds the cost
		InputTokens: s.Input, OutputTokens: s.Output, CacheReadTokens: s.CacheRead, CacheWriteTokens: s.CacheWrite,
		CostUSD: s.Cost, Estimated: s.Estimated, Incomplete: s.Incomplete,
	})
}
