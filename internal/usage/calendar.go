package usage

import (
	"strconv"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	"github.com/belay/belay/internal/fault"
)

// SQLite knows no time zones. But in every zone a day begins on a quarter of an
// hour, so it adds up by the quarter, and a calendar gathers those into days.
const (
	quarter = 15 * time.Minute
	// quarterOfRow is SQL for the Unix milliseconds at which a ledger row's quarter begins.
	quarterOfRow = "time - time % 900000"
	// maxAhead is more than any zone is ahead of UTC.
	maxAhead    = 15 * time.Hour
	maxZoneName = 64
)

// calendar is the days of one time zone.
type calendar struct{ zone *time.Location }

// calendarOf takes an IANA name, or "" for UTC.
func calendarOf(name string) (calendar, error) {
	if len(name) > maxZoneName {
		return calendar{}, fault.Field("tz", "it is longer than %d bytes", maxZoneName)
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return calendar{}, fault.Field("tz", "%q is not the name of a time zone, like Europe/Paris (in a URL, + is %%2B)", name)
	}
	return calendar{zone}, nil
}

func (c calendar) dayOf(at time.Time) string { return at.In(c.zone).Format(time.DateOnly) }

// start returns the first moment of a date, which is given as its midnight in UTC.
// time.Date would not do: where clocks change at midnight, a day has none, or two.
func (c calendar) start(date time.Time) time.Time {
	for at := date.Add(-maxAhead); ; at = at.Add(quarter) {
		_, ahead := at.In(c.zone).Zone()
		if clock := at.Add(time.Duration(ahead) * time.Second); !clock.Before(date) {
			return at
		}
	}
}

// moment reads a time, or a day and so many after it, as Unix milliseconds.
func (c calendar) moment(field, text string, daysLater int, unset int64) (int64, error) {
	if text == "" {
		return unset, nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return c.start(date.AddDate(0, 0, daysLater)).UnixMilli(), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, fault.Field(field, "%q is neither a day like 2026-01-31 nor a time like 2026-01-31T09:00:00Z (in a URL, + is %%2B)", text)
	}
	return at.UnixMilli(), nil
}

// gather turns the sums of quarters, which are in order, into those of days.
func (c calendar) gather(quarters []sum) (days []sum) {
	for _, q := range quarters {
		begins, _ := strconv.ParseInt(q.Key, 10, 64) // SQLite made it from an integer
		day := c.dayOf(time.UnixMilli(begins))
		if len(days) == 0 || days[len(days)-1].Key < day {
			days = append(days, sum{Key: day})
		}
		days[len(days)-1].add(q)
	}
	return days
}
