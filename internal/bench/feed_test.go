package bench

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// countBytes reads a socket from now on.
func countBytes(b *testing.B, socket *testkit.Socket) *atomic.Int64 {
	received := new(atomic.Int64)
	go func() {
		_ = receive(b.Context(), socket.Conn, func(message []byte) bool {
			received.Add(int64(len(message)))
			return false
		})
	}()
	return received
}

// cpuOfATurn has ten sessions take ten turns a second between them, beside sockets that follow no block.
func cpuOfATurn(b *testing.B, sockets int, query string) time.Duration {
	const turns = 50
	s := testkit.StartWithScripted(b)
	defer s.Stop()
	ids := make([]string, 10)
	for i := range ids {
		ids[i] = s.NewBlock(nil)
		s.Ask(ids[i], "say hello")
	}
	var received []*atomic.Int64
	for range sockets {
		received = append(received, countBytes(b, s.Dial(query)))
	}

	before, pace := cpuTime(b, []int{s.PID()}), time.Tick(100*time.Millisecond)
	for turn := range turns {
		s.Ask(ids[turn%len(ids)], "say hello")
		<-pace
	}
	used := cpuTime(b, []int{s.PID()}) - before
	for _, bytes := range received {
		require.Greater(b, bytes.Load(), int64(100*turns), "every socket must have kept up")
	}
	return used / turns
}

func BenchmarkThousandSockets(b *testing.B) {
	alone := cpuOfATurn(b, 0, "")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone.Seconds()*1000, "alone-ms/turn")
	b.ReportMetric(float64(cpuOfATurn(b, 1000, ""))/float64(alone), "x-alone")
	b.ReportMetric(float64(cpuOfATurn(b, 1000, "patches=true"))/float64(alone), "patches-x-alone")
}

// bytesOfTurns returns what one socket gets of ten turns, each of ten tool calls and then an answer of 4 KB.
func bytesOfTurns(b *testing.B, query string) float64 {
	s := testkit.StartServer(b)
	received, id := countBytes(b, s.Dial(query)), s.NewBlock(testkit.JSON{"agent": "demo", "permission_mode": "bypass"})
	calls := strings.Repeat("run true\nwait 150ms\nrun echo\nwait 150ms\n", 5)
	for turn := range 10 {
		s.Ask(id, calls+"say "+strings.Repeat(fmt.Sprint(turn), 4000))
	}
	time.Sleep(time.Second) // for the last change
	return float64(received.Load())
}

func BenchmarkFeedBytes(b *testing.B) {
	whole, patches := bytesOfTurns(b, ""), bytesOfTurns(b, "patches=true")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(patches/10, "bytes/turn")
	b.ReportMetric(patches/whole, "x-whole")
}
