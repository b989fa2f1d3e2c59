package usage

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// Query asks for a report.
type Query struct {
	GroupBy string `query:"group_by" enum:"day,model,agent,block" default:"day" doc:"Days are in UTC."`
	From    string `query:"from" doc:"The first moment that counts, or the first day."`
	To      string `query:"to" doc:"The first moment that no longer counts, or the last day that does."`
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
	Key  string `json:"key" doc:"A day, a model, an agent or a block's id."`
	Name string `json:"name,omitempty" doc:"A block's."`
	event.Usage
}

// Summarize adds up the ledger, in one pass so that the total agrees with the groups.
func Summarize(r db.Reader, q Query) (Report, error) {
	from, badFrom := moment("from", q.From, 0, 0)
	to, badTo := moment("to", q.To, 1, math.MaxInt64)
	skip, badCursor := blocks.Page{Cursor: q.Cursor}.Position(0)
	if err := cmp.Or(badFrom, badTo, badCursor); err != nil {
		return Report{}, err
	} else if to < from {
		return Report{}, fault.Field("to", "it is before from")
	}

	var rows []struct {
		Key, Name                            string
		Input, Output, CacheRead, CacheWrite int64
		Cost                                 *float64
		Estimated, Incomplete                bool
		Latest                               int64
	}
	key, name, order := grouping(q.GroupBy)
	// With one max() in a query, SQLite takes bare columns from that row: here, a block's latest name.
	if err := r.Select(&rows, `SELECT `+key+` AS key, `+name+` AS name, max(n) AS latest,
			sum(input_tokens) AS input, sum(output_tokens) AS output, sum(cache_read_tokens) AS cacheread, sum(cache_write_tokens) AS cachewrite,
			sum(cost_usd) AS cost, sum(estimated) > 0 AS estimated, sum(incomplete) > 0 AS incomplete
		FROM ledger WHERE time >= ? AND time < ? GROUP BY key ORDER BY `+order, from, to); err != nil {
		return Report{}, err
	}

	report := Report{Groups: []Group{}}
	for i, row := range rows {
		spent := event.Usage{}.Plus(event.Usage{ // which rounds the cost
			InputTokens: row.Input, OutputTokens: row.Output, CacheReadTokens: row.CacheRead, CacheWriteTokens: row.CacheWrite,
			CostUSD: row.Cost, Estimated: row.Estimated, Incomplete: row.Incomplete,
		})
		report.Total = report.Total.Plus(spent)
		switch {
		case int64(i) < skip:
		case len(report.Groups) < q.Limit:
			report.Groups = append(report.Groups, Group{row.Key, row.Name, spent})
		case report.NextCursor == nil:
			report.NextCursor = new(strconv.Itoa(i))
		}
	}
	return report, nil
}

// grouping returns the SQL for a group's key, its name and its place.
func grouping(by string) (key, name, order string) {
	const costliestFirst = "cost DESC, input + output DESC, key"
	switch by {
	case "model", "agent":
		return by, "''", costliestFirst
	case "block":
		return "block_id", "block_name", costliestFirst
	default:
		return "date(time / 1000, 'unixepoch')", "''", "key"
	}
}

// moment reads a time, or a day and so many after it, as Unix milliseconds.
func moment(field, text string, daysLater int, unset int64) (int64, error) {
	if text == "" {
		return unset, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.AddDate(0, 0, daysLater).UnixMilli(), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fault.Field(field, "%q is neither a day like 2026-01-31 nor a time like 2026-01-31T09:00:00Z (in a URL, + is %%2B)", text)
	}
	return at.UnixMilli(), nil
}
