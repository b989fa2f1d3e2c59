package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// runsOrFewer is n, or with -short a size that only shows that the benchmark works.
func runsOrFewer(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

// timeBatch runs a batch of one prompt to its end.
func timeBatch(b *testing.B, s *testkit.Server, prompt string, items, concurrency int) time.Duration {
	request := s.NewRequest("POST", "/batches?wait=done", testkit.JSON{
		"concurrency": concurrency, "defaults": testkit.JSON{"cwd": s.Work}, "items": slices.Repeat([]testkit.JSON{{"prompt": prompt}}, items),
	})
	began := time.Now()
	response, err := http.DefaultClient.Do(request.WithContext(b.Context())) // which outwaits the test client
	require.NoError(b, err)
	defer response.Body.Close()
	batch, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	require.EqualValues(b, items, gjson.GetBytes(batch, "counts.ok").Int(), "%s", batch)
	return time.Since(began)
}

// The 200 runs of each side alternate in four rounds, so that a busy spell costs both alike.
func BenchmarkRunsAgainstXargs(b *testing.B) {
	const rounds, prompt = 4, "hello"
	each := runsOrFewer(200) / rounds
	s, _ := testkit.StartWithClaude(b)
	timeBatch(b, s, prompt, 4, 4)

	var belay, xargs time.Duration
	for range rounds {
		belay += timeBatch(b, s, prompt, each, 4)

		cmd := exec.CommandContext(b.Context(), "xargs", "-P4", "-n1",
			filepath.Join(s.Bin, "claude"), "-p", "--verbose", "--output-format", "stream-json", "--permission-mode", "default", "--no-session-persistence")
		cmd.Dir, cmd.Env, cmd.Stdin = s.Work, s.Environ(), strings.NewReader(strings.Repeat(prompt+"\n", each))
		began := time.Now()
		output, err := cmd.Output()
		xargs += time.Since(began)
		require.NoError(b, err)
		require.Equal(b, each, bytes.Count(output, []byte(`"type":"result"`)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(belay.Seconds(), "belay-s")
	b.ReportMetric(belay.Seconds()/xargs.Seconds(), "x-xargs")
}

// The seventeenth is timed from the moment at which the first slot is due to be free, to its agent's first words.
func BenchmarkSeventeenthRun(b *testing.B) {
	s, _ := testkit.StartWithClaude(b, "--max-agents", "16")
	start := func(prompt string, timeout time.Duration) string {
		return s.Post("/runs", testkit.JSON{"prompt": prompt, "cwd": s.Work, "timeout": timeout.String()}).Block().ID
	}
	firstWords := func(id string) time.Time {
		require.Equal(b, event.StatusOK, s.WaitSettled(id).Result.Status)
		return s.Events(id).OfType(event.TypeText)[0].Time
	}
	var idle, queued []time.Duration
	for range max(1, runsOrFewer(5)) {
		for range 3 {
			began := time.Now()
			idle = append(idle, firstWords(start("hello", time.Minute)).Sub(began))
		}
		timeout := max(10*time.Second, 24*middle(idle))
		due, hanging := time.Now().Add(timeout), []string{}
		for range 16 {
			hanging = append(hanging, start(mockmodel.Script("say partial", "hang"), timeout))
		}
		queued = append(queued, firstWords(start("hello", time.Minute)).Sub(due))
		for _, id := range hanging {
			require.Equal(b, event.StatusTimeout, s.WaitSettled(id).Result.Status)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(idle).Seconds()*1000, "idle-ms")
	b.ReportMetric(float64(middle(queued))/float64(middle(idle)), "x-idle")
}

// The scripted CLI leaves Belay's own work as most of the cost.
func BenchmarkBatchScale(b *testing.B) {
	measure := func(items int) (perItem time.Duration, peakRSS int64) {
		s := testkit.StartWithScripted(b)
		defer s.Stop()
		perItem = timeBatch(b, s, "say hello", items, 16) / time.Duration(items)
		_, peakRSS = s.RSS()
		return perItem, peakRSS
	}
	few, many := runsOrFewer(1000), runsOrFewer(10_000)
	smallCost, smallRSS := measure(few)
	largeCost, largeRSS := measure(many)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(largeCost.Seconds()*1000, "ms/item")
	b.ReportMetric(float64(largeCost)/float64(smallCost), fmt.Sprintf("x-cost-at-%d", few))
	b.ReportMetric(float64(largeRSS)/(1<<20), "peak-RSS-MiB")
	b.ReportMetric(float64(largeRSS)/float64(smallRSS), fmt.Sprintf("x-RSS-at-%d", few))
}
