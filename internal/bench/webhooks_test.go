package bench

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// peakWithBacklog returns the most memory that a server takes to deliver the notices that wait at its start.
func peakWithBacklog(b *testing.B, notices int64) int64 {
	var received atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	defer receiver.Close()
	s := testkit.StartServer(b)
	id := s.Post("/webhooks", testkit.JSON{"url": receiver.URL}).Field("id").Str
	s.Post("/webhooks/"+id+"/test", nil).Expect(http.StatusOK)
	s.Stop()
	_, err := s.OpenDatabase().Exec(`WITH RECURSIVE copies (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < ?)
		INSERT INTO deliveries (webhook_id, id, notice, state, not_before) SELECT webhook_id, 'msg_' || i, notice, 'pending', 0 FROM deliveries, copies`, notices)
	require.NoError(b, err)

	s.Start()
	testkit.WaitFor(b, "every delivery", func() bool { return received.Load() > notices })
	_, peak := s.RSS()
	return peak
}

func BenchmarkWebhookBacklog(b *testing.B) {
	few, many := peakWithBacklog(b, 1_000), peakWithBacklog(b, 10_000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(many)/float64(few), "x-thousand")
}
