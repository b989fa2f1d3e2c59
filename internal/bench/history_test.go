package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

var historyShare = flag.Float64("history-share", 1, "run the benchmarks of history at this share of their size")

func scaled(size int) int { return int(float64(size) * *historyShare) }

// prose returns about 200 bytes, of a few common words and some of a large vocabulary.
func prose(n int) string {
	var text strings.Builder
	for i := range 8 {
		fmt.Fprintf(&text, "the test of retry w%d ", (n*8+i)*7919%50_021)
	}
	return text.String()
}

// serverWithHistory returns a server that has one block of so many events, all
// indexed. The word zeugma is in one of them, halfway.
func serverWithHistory(b *testing.B, events int) (s *testkit.Server, id string) {
	s = testkit.StartServer(b)
	id = s.NewBlock(nil)
	s.Stop()
	rare := map[int]string{events / 2: "zeugma", events - 1: "finis"}
	fillLog(b, s, id, events, func(n int) string { return prose(n) + rare[n] })

	s.Start()
	awaitIndex(b, s)
	s.Restart()
	return s, id
}

// awaitIndex waits until the last word, finis, can be found. A search itself waits while the index is behind.
func awaitIndex(b *testing.B, s *testkit.Server) {
	for deadline := time.Now().Add(30 * time.Minute); s.Get("/search?q=finis").Field("hits.#").Int() == 0; {
		require.True(b, time.Now().Before(deadline), "the index is not being built")
	}
}

// compareGets times two requests by turns, and reports the first as a multiple of the second.
func compareGets(b *testing.B, unit string, large *testkit.Server, largePath string, small *testkit.Server, smallPath string) {
	var times [2][]time.Duration
	for range 501 {
		for i, get := range []func() testkit.Response{
			func() testkit.Response { return large.Get(largePath) }, func() testkit.Response { return small.Get(smallPath) },
		} {
			began := time.Now()
			get().Expect(http.StatusOK)
			times[i] = append(times[i], time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(times[0]).Seconds()*1000, "ms")
	b.ReportMetric(float64(middle(times[0]))/float64(middle(times[1])), unit)
}

// reportGrowth reports how far a server's memory rises, at its peak, during some work.
func reportGrowth(b *testing.B, s *testkit.Server, work func()) {
	before, _ := s.RSS()
	began := time.Now()
	work()
	took := time.Since(began)
	_, peak := s.RSS()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(float64(peak-before)/(1<<20), "added-MiB")
}

func BenchmarkLongHistory(b *testing.B) {
	long, longID := serverWithHistory(b, scaled(1_000_000))
	tenth, _ := serverWithHistory(b, scaled(100_000))
	short, shortID := serverWithHistory(b, 1000)

	b.Run("newest-page", func(b *testing.B) {
		compareGets(b, "x-short", long, "/blocks/"+longID+"/events", short, "/blocks/"+shortID+"/events")
	})
	b.Run("rare-word", func(b *testing.B) {
		require.Equal(b, int64(1), long.Get("/search?q=zeugma").Field("hits.#").Int())
		compareGets(b, "x-tenth", long, "/search?q=zeugma", tenth, "/search?q=zeugma")
	})
	for _, format := range []string{"jsonl", "markdown"} {
		long.Restart()
		b.Run("export-"+format, func(b *testing.B) {
			reportGrowth(b, long, func() {
				reply, err := long.HTTP.Do(long.NewRequest(http.MethodGet, "/blocks/"+longID+"/export?format="+format, nil))
				require.NoError(b, err)
				defer reply.Body.Close()
				size, err := io.Copy(io.Discard, reply.Body)
				require.NoError(b, err)
				require.Greater(b, size, int64(scaled(1_000_000)*150))
			})
		})
	}
	long.Restart()
	b.Run("delete", func(b *testing.B) {
		reportGrowth(b, long, func() {
			long.Delete("/blocks/" + longID).Expect(http.StatusNoContent)
			// An empty store and its shared-memory files take a little over 1 MiB.
			require.Eventually(b, func() bool { return long.StoredBytes() < 2<<20 }, 5*time.Minute, 100*time.Millisecond)
		})
	})
}

// The peak covers the mirror, the log and the search index.
func BenchmarkImport(b *testing.B) {
	for _, shape := range []struct {
		name        string
		outputLines int
	}{{"small-rows", 0}, {"usual-rows", 24}, {"5MB-rows", 25_000}} {
		b.Run(shape.name, func(b *testing.B) {
			s := testkit.StartWithScripted(b)
			turns := scaled(200_000_000) / (1300 + 200*shape.outputLines)
			session := s.WriteTranscript(b, func(f *testkit.Transcript) {
				for n := range turns {
					f.Prompt(prose(n))
					f.Command("go test ./...", strings.Repeat(prose(n+1)+"\n", shape.outputLines))
					f.Answer("Done.")
				}
				f.Answer("finis")
			})
			reportGrowth(b, s, func() {
				id := s.NewBlock(testkit.JSON{"session_id": session.SessionID})
				require.Equal(b, int64(turns*4+1), s.Block(id).LastSeq)
				awaitIndex(b, s)
			})
		})
	}
}

func BenchmarkCLISessions(b *testing.B) {
	s := testkit.StartWithScripted(b)
	for n := range scaled(5000) {
		s.WriteTranscript(b, func(f *testkit.Transcript) {
			f.Prompt(prose(n))
			f.Command("cat log", strings.Repeat("line\n", 20_000))
		})
	}
	var times []time.Duration
	for range 21 {
		began := time.Now()
		require.Equal(b, int64(100), s.Get("/cli-sessions").Field("sessions.#").Int())
		times = append(times, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(times).Seconds()*1000, "ms")
}
