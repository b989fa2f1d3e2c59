package bench

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// backlogCost is what it takes a server to deliver the notices that wait at its start.
type backlogCost struct {
	peak       int64
	each       time.Duration
	full, left int64 // the size of the database, before and after
}

func deliverBacklog(b *testing.B, notices int64) (cost backlogCost) {
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer receiver.Close()
	s := testkit.StartServer(b)
	id := s.Post("/webhooks", testkit.JSON{"url": receiver.URL}).Field("id").Str
	s.Post("/webhooks/"+id+"/test", nil).Expect(http.StatusOK)
	s.Stop()
	database := s.OpenDatabase()
	_, err := database.Exec(`WITH RECURSIVE copies (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < ?)
		INSERT INTO deliveries (webhook_id, id, notice, state, not_before) SELECT webhook_id, 'msg_' || i, notice, 'pending', 0 FROM deliveries, copies`, notices)
	require.NoError(b, err)
	const size = `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	require.NoError(b, database.Get(&cost.full, size))

	s.Start()
	began, early := time.Now(), received.Load()
	testkit.WaitFor(b, "every delivery", func() bool { return received.Load() > notices })
	cost.each = time.Since(began) / time.Duration(max(1, notices-early))
	_, cost.peak = s.RSS()
	require.NoError(b, database.Get(&cost.left, size))
	return cost
}

func BenchmarkWebhookBacklog(b *testing.B) {
	few, many := deliverBacklog(b, 1_000), deliverBacklog(b, 10_000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(many.peak)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(many.peak)/float64(few.peak), "peak-x-thousand")
	b.ReportMetric(many.each.Seconds()*1000, "ms/delivery")
	b.ReportMetric(float64(many.each)/float64(few.each), "time-x-thousand")
	b.ReportMetric(float64(many.full)/(1<<20), "full-MiB")
	b.ReportMetric(float64(many.left)/(1<<20), "left-MiB")
}
