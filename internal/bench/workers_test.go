package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// startWithWorker returns a server, and a session on a worker that shares its machine.
func startWithWorker(b *testing.B) (s *testkit.Server, w *testkit.Worker, blockID string) {
	s = testkit.StartServer(b, "--cluster-listen", "127.0.0.1:0", "--max-agents", "100")
	w = s.StartScriptedWorker("w", "--slots", "100")
	return s, w, s.NewBlock(testkit.JSON{"worker": w.Name})
}

func stopBoth(b *testing.B, s *testkit.Server, w *testkit.Worker) {
	output, status := s.Run("worker", "stop", "--data-dir", w.DataDir)
	require.Zero(b, status, output)
	s.Stop()
}

func BenchmarkWorkerRelay(b *testing.B) {
	file := writeFrames(b, relayFrames)
	var local, remote []float64
	for range relayRounds {
		rate, _ := relayRate(b, file, nil)
		local = append(local, rate)

		s, w, id := startWithWorker(b)
		socket := s.Dial("block_id=" + id)
		began := time.Now()
		s.Send(id, "cat "+file)
		require.NoError(b, receiveFrames(b.Context(), socket.Conn, relayFrames))
		remote = append(remote, relayFrames/time.Since(began).Seconds())
		stopBoth(b, s, w)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(remote), "frames/s")
	b.ReportMetric(middle(remote)/middle(local), "x-local")
}

// Agents that write at a model's pace share few messages and commits, so this is the dear case.
func BenchmarkWorkerCostPerEvent(b *testing.B) {
	const agents, events, pause = 50, 200, 50 * time.Millisecond
	s, w, first := startWithWorker(b)
	ids := []string{first}
	for len(ids) < agents {
		ids = append(ids, s.NewBlock(testkit.JSON{"worker": w.Name}))
	}
	for _, id := range ids {
		s.Ask(id, "say ready")
	}
	server, worker := []int{s.PID()}, []int{w.PID()}
	serverBefore, workerBefore := cpuTime(b, server), cpuTime(b, worker)
	for _, id := range ids {
		s.Send(id, fmt.Sprint("tick ", events, " ", pause))
	}
	for _, id := range ids {
		s.WaitSettled(id)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64((cpuTime(b, server)-serverBefore).Microseconds())/(agents*events), "server-µs/event")
	b.ReportMetric(float64((cpuTime(b, worker)-workerBefore).Microseconds())/(agents*events), "worker-µs/event")
	b.ReportMetric(privateMiB(b, w.PID()), "worker-MiB")
	stopBoth(b, s, w)
}
