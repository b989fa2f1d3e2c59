package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// leftByPrompts runs eight prompts of 8 to 15 MiB, deletes them, and returns the server's private memory soon after.
func leftByPrompts(b *testing.B, start func(s *testkit.Server, prompt string) (blockID string)) float64 {
	s := testkit.StartServer(b)
	var ids []string
	for mib := 8; mib <= 15; mib++ {
		ids = append(ids, start(s, strings.Repeat("lorem ipsum dol\n", mib<<16)+"say done"))
	}
	for _, id := range ids {
		require.Equal(b, event.StatusOK, s.WaitSettled(id).Result.Status)
	}
	for _, id := range ids {
		s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
	}
	time.Sleep(10 * time.Second)
	return privateMiB(b, s.PID())
}

func BenchmarkLargePrompts(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(leftByPrompts(b, func(s *testkit.Server, prompt string) string {
		return s.Post("/runs", testkit.JSON{"agent": "demo", "prompt": prompt}).Expect(http.StatusCreated).Block().ID
	}), "runs-MiB")
	b.ReportMetric(leftByPrompts(b, func(s *testkit.Server, prompt string) string {
		id := s.NewBlock(testkit.JSON{"agent": "demo"})
		s.Send(id, prompt)
		return id
	}), "sessions-MiB")
}

// peakOfBatches posts so many batches of 40 MiB at once, and returns the server's peak RSS in MiB.
func peakOfBatches(b *testing.B, batches int, query string, status int) float64 {
	s := testkit.StartServer(b)
	defer s.Stop()
	s.HTTP.Timeout = 10 * time.Minute
	items := make([]testkit.JSON, 10_000)
	for i := range items {
		items[i] = testkit.JSON{"prompt": strings.Repeat("lorem ipsum ", 348) + "\nhang"}
	}
	body := []byte(event.JSON(testkit.JSON{"defaults": testkit.JSON{"agent": "demo"}, "concurrency": 1, "items": items}))
	var senders errgroup.Group
	for range batches {
		request := s.NewRequest(http.MethodPost, "/batches"+query, body)
		senders.Go(func() error {
			reply, err := s.Try(request)
			if err == nil && reply.Status != status {
				err = fmt.Errorf("%d: %s", reply.Status, reply.Body)
			}
			return err
		})
	}
	require.NoError(b, senders.Wait())
	_, peak := s.RSS()
	return float64(peak) / (1 << 20)
}

func BenchmarkLargeBatches(b *testing.B) {
	one := peakOfBatches(b, 1, "", http.StatusCreated)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(one, "one-MiB")
	b.ReportMetric(peakOfBatches(b, 8, "", http.StatusCreated)/one, "x-one")
	b.ReportMetric(peakOfBatches(b, 8, "?wait=done&timeout=30s", http.StatusAccepted)/one, "waiting-x-one")
}
