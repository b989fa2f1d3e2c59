package bench

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// reportOn returns the time of a report on so many trials, in two arms, and the server's peak of memory.
func reportOn(b *testing.B, trials int) (time.Duration, int64) {
	s := testkit.StartServer(b)
	items := make([]testkit.JSON, trials/10)
	for i := range items {
		items[i] = testkit.JSON{"prompt": "hang"}
	}
	id := s.Post("/batches", testkit.JSON{
		"defaults": testkit.JSON{"agent": "demo"}, "arms": []testkit.JSON{{"name": "a"}, {"name": "b"}}, "repeats": 5, "concurrency": 1, "items": items,
	}).Expect(http.StatusCreated).Field("id").Str
	s.Post("/batches/"+id+"/cancel", nil).Expect(http.StatusOK)
	s.Stop()
	_, err := s.OpenDatabase().Exec(`INSERT OR REPLACE INTO batch_trials
		SELECT batch_id, item / 2 % ?1, item % 2, item / 2 / ?1, key, random() > 0, 0.01, 0, 30 FROM batch_items`, len(items))
	require.NoError(b, err)

	s.Start()
	var times []time.Duration
	for range 5 {
		began := time.Now()
		report := s.Get("/batches/" + id + "/report").Expect(http.StatusOK)
		times = append(times, time.Since(began))
		require.EqualValues(b, trials/2, report.Field("arms.1.trials").Int())
	}
	_, peak := s.RSS()
	return middle(times), peak
}

func BenchmarkReport(b *testing.B) {
	fewTime, fewPeak := reportOn(b, 10_000)
	manyTime, manyPeak := reportOn(b, 100_000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(manyTime.Seconds()*1000, "ms")
	b.ReportMetric(float64(manyTime)/float64(fewTime), "x-time")
	b.ReportMetric(float64(manyPeak)/float64(fewPeak), "x-memory")
}
