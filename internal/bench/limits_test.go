package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// A thousand blocks wait for one account's limit: half are sessions, and half runs.
func BenchmarkWaitingOnALimit(b *testing.B) {
	const waiting, settle, window = 1000, 6 * time.Second, 130 * time.Second // the runtime collects every two minutes
	s := testkit.StartWithScripted(b, "--continue-after-limit")
	before := metric(b, s, "go_goroutines")
	s.Ask(s.NewBlock(nil), testkit.Lines(
		fmt.Sprintf(`out {"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%d}}`, time.Now().Add(5*time.Hour).Unix()),
		`out {"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"Limit","num_turns":1}`, "no-result"))
	for i := 1; i < waiting; i++ {
		if i%2 == 0 { // a message with no time would be tried at once
			s.Post("/blocks/"+s.NewBlock(nil)+"/messages", testkit.JSON{"text": "say hello", "not_before": time.Now().Add(2 * time.Second)}).Expect(http.StatusAccepted)
		} else {
			s.Post("/runs", testkit.JSON{"prompt": "say hello", "cwd": s.Work, "retries": 1})
		}
	}
	testkit.WaitFor(b, "every block to wait for the limit", func() bool {
		return len(s.Get("/blocks?limit=1000&state=queued").Field(`blocks.#(reason.code=="rate_limited")#.id`).Array()) == waiting
	})

	time.Sleep(settle)
	began := cpuTime(b, []int{s.PID()})
	time.Sleep(window)
	used := cpuTime(b, []int{s.PID()}) - began
	require.Len(b, s.ScriptedProcesses(b), 1, "only the first has tried")

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/window.Seconds(), "%-of-a-core")
	b.ReportMetric(metric(b, s, "go_goroutines")-before, "more-goroutines")
	b.ReportMetric(float64(len(s.Processes())), "processes")
}
