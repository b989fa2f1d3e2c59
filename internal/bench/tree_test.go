package bench

import (
	"flag"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

var treeSize = flag.Int("tree-size", 1000, "subagents in BenchmarkTree, a multiple of 10")

// BenchmarkTree has ten subagents lead the rest, and holds every process in a
// turn until all are alive. Its baseline is the same server before the tree.
func BenchmarkTree(b *testing.B) {
	const leads, patience = 10, 10 * time.Minute
	size := *treeSize
	s := testkit.StartServer(b, "--max-agents", strconv.Itoa(size+1), "--start-timeout", patience.String())
	s.HTTP.Timeout = patience
	top := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"max_total": size, "concurrency": size, "max_tasks": 1000}})
	s.Ask(top, "say ready")
	before, _ := s.RSS()

	gate := filepath.Join(s.Dir, "gate")
	hold := testkit.Lines("say here", "wait "+gate)
	leaves := slices.Repeat([]testkit.JSON{{"prompt": hold}}, size/leads-1)
	lead := testkit.JSON{
		"prompt":                testkit.Lines("call subagents "+string(event.JSON(testkit.JSON{"tasks": leaves})), hold),
		"max_subagents_allowed": len(leaves),
	}
	began := time.Now()
	s.Post("/blocks/"+top+"/subagents", testkit.JSON{"tasks": slices.Repeat([]testkit.JSON{lead}, leads)}).Expect(http.StatusCreated)
	var tree struct{ Blocks []testkit.Block }
	require.Eventually(b, func() bool {
		s.Get("/blocks/" + top + "/tree").Into(&tree)
		return len(tree.Blocks) == size+1 &&
			!slices.ContainsFunc(tree.Blocks, func(b testkit.Block) bool { return b.PID() == 0 || b.SessionID() == "" })
	}, patience, time.Second)
	started := time.Since(began)
	for _, block := range tree.Blocks {
		require.True(b, testkit.FindProcess(b, block.PID()).Alive())
	}
	alive, _ := s.RSS()

	testkit.WriteFile(b, gate, "")
	began = time.Now()
	spent := s.WaitSettled(top).Usage.Subtree
	finished := time.Since(began)
	_, peak := s.RSS()

	// Each subagent has a turn, and so has its lead on its completion. The top has
	// its first, and one for each lead that told it that it was waiting.
	turns := int64(2*size + len(s.Messages(top)) - leads)
	require.Equal(b, turns*demo.TurnUsage().InputTokens, spent.InputTokens)
	require.Equal(b, turns*demo.TurnUsage().OutputTokens, s.Get("/usage").Field("total.output_tokens").Int())

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(alive-before)/1024/float64(size), "KiB/agent")
	b.ReportMetric(float64(peak-before)/1024/float64(size), "peak-KiB/agent")
	b.ReportMetric(started.Seconds(), "s-to-start")
	b.ReportMetric(finished.Seconds(), "s-to-finish")
}

// BenchmarkSpawn finds how long the one commit of a call for subagents keeps another block's write waiting.
func BenchmarkSpawn(b *testing.B) {
	for _, tasks := range []int{30, 1000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			s := testkit.StartServer(b, "--max-agents", "1")
			lead := s.NewBlock(testkit.JSON{"subagents": testkit.JSON{"max_total": tasks, "max_tasks": tasks}})
			other := s.NewBlock(testkit.JSON{})
			request := testkit.JSON{"tasks": slices.Repeat([]testkit.JSON{{"prompt": "wait " + filepath.Join(s.Dir, "gate")}}, tasks)}
			spawned := make(chan struct{})
			go func() {
				defer close(spawned)
				s.Post("/blocks/"+lead+"/subagents", request).Expect(http.StatusCreated)
			}()

			var longest time.Duration
			for i, over := 0, false; !over; i++ {
				began := time.Now()
				s.Patch("/blocks/"+other, testkit.JSON{"name": strconv.Itoa(i)}).Expect(http.StatusOK)
				longest = max(longest, time.Since(began))
				select {
				case <-spawned:
					over = true
				default:
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(longest.Microseconds())/1000, "longest-wait-ms")
		})
	}
}
