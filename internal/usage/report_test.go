package usage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/usage"
)

// spendHourly enters one token and one cent for each hour of the five days around a date.
func spendHourly(t *testing.T, date string) *db.DB {
	t.Helper()
	database := dbtest.Open(t)
	middle, err := time.Parse(time.DateOnly, date)
	require.NoError(t, err)
	require.NoError(t, database.Write(func(tx *db.Tx) error {
		for hour := -48; hour < 72; hour++ {
			if err := tx.Do(`INSERT INTO ledger (time, block_id, block_name, agent, model, input_tokens, output_tokens,
				cache_read_tokens, cache_write_tokens, cost_usd, estimated, incomplete) VALUES (?, 'b', '', 'a', 'm', 1, 0, 0, 0, 0.01, 0, 0)`,
				middle.Add(time.Duration(hour)*time.Hour).UnixMilli()); err != nil {
				return err
			}
		}
		return nil
	}))
	return database
}

func TestADayIsAsLongAsItIsInItsZone(t *testing.T) {
	for _, c := range []struct {
		zone, day string
		hours     int64
	}{
		{"", "2026-03-08", 24},
		{"America/New_York", "2026-03-08", 23},
		{"America/New_York", "2026-11-01", 25},
		{"America/Santiago", "2026-09-06", 23}, // it has no midnight
		{"America/Havana", "2026-11-01", 25},   // it has two
		{"Asia/Kathmandu", "2026-03-08", 24},
		{"Pacific/Kiritimati", "2026-03-08", 24},
	} {
		t.Run(c.zone+" "+c.day, func(t *testing.T) {
			ledger := spendHourly(t, c.day).Read
			alone, err := usage.Summarize(ledger, usage.Query{GroupBy: "day", Zone: c.zone, From: c.day, To: c.day, Limit: 10})
			require.NoError(t, err)
			require.Len(t, alone.Groups, 1)
			assert.Equal(t, c.day, alone.Groups[0].Key)
			assert.Equal(t, c.hours, alone.Groups[0].InputTokens)
			assert.InDelta(t, float64(c.hours)/100, alone.Total.Cost(), 1e-9)

			all, err := usage.Summarize(ledger, usage.Query{GroupBy: "day", Zone: c.zone, Limit: 10})
			require.NoError(t, err)
			assert.Contains(t, all.Groups, alone.Groups[0])
			assert.Equal(t, int64(120), all.Total.InputTokens)
		})
	}
}

func TestAnUnknownZoneIsRefused(t *testing.T) {
	ledger := dbtest.Open(t).Read
	for _, zone := range []string{"Mars/Olympus", "Local", "../../etc/passwd", "Europe", "a\x00", strings.Repeat("a", 1000)} {
		_, err := usage.Summarize(ledger, usage.Query{Zone: zone})
		assert.ErrorContains(t, err, "tz", zone)
	}
}

func TestADamagedBatchStillHasItsUsage(t *testing.T) {
	database := spendHourly(t, "2026-03-08")
	require.NoError(t, database.Write(func(tx *db.Tx) error {
		return tx.Do(`INSERT INTO batches (id, digest, visible, state, strikes, record) VALUES ('batch', '', 1, 'done', 0, '{"torn');
			INSERT INTO blocks (id, kind, state, root_id, batch_id, archived, attention, unsettled, progress, private, record)
			VALUES ('b', 'run', 'done', 'b', 'batch', 0, 0, 0, '{}', '{}', '{}')`)
	}))
	report, err := usage.Summarize(database.Read, usage.Query{GroupBy: "batch", Limit: 10})
	require.NoError(t, err)
	require.Len(t, report.Groups, 1)
	assert.Equal(t, "batch", report.Groups[0].Key)
	assert.Equal(t, int64(120), report.Groups[0].InputTokens)
}
