package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"nhooyr.io/websocket"

	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
)

// Agents stream text as a model does. Once all have settled into that, a window of it is measured.
const (
	deltaPause = 20 * time.Millisecond
	paceSettle = time.Second
	paceWindow = 4 * time.Second
)

// drip goes on until its process is ended.
var drip = fmt.Sprint("drip 100000 ", deltaPause)

// startIdleAgents returns a server and its sessions, each with a process.
func startIdleAgents(b *testing.B, agents int, keep bool) (s *testkit.Server, ids []string) {
	s = testkit.NewServer(b, "--max-agents", strconv.Itoa(agents))
	s.UseScripted(b)
	if keep {
		s.KeepAgents()
	}
	s.Start()
	for range agents {
		id := s.NewBlock(nil)
		s.Ask(id, "say ready")
		ids = append(ids, id)
	}
	return s, ids
}

// watchDeltas reads sockets for the window, and closes them. It returns the CPU
// time that some processes used for each delta, and how long each delta took to arrive.
func watchDeltas(b *testing.B, agents int, sockets []*websocket.Conn, pids []int) (cost time.Duration, delays []time.Duration) {
	var mu sync.Mutex
	var arrived []time.Duration
	take := func() (taken []time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		taken, arrived = arrived, nil
		return taken
	}
	var readers sync.WaitGroup
	for _, socket := range sockets {
		readers.Go(func() {
			_ = receive(b.Context(), socket, func(message []byte) bool { // it ends when the socket is closed
				mu.Lock()
				defer mu.Unlock()
				arrived = append(arrived, delaysOf(message)...)
				return false
			})
		})
	}
	time.Sleep(paceSettle)
	before := cpuTime(b, pids)
	take()
	time.Sleep(paceWindow)
	delays = take()
	used := cpuTime(b, pids) - before
	for _, socket := range sockets {
		_ = socket.CloseNow()
	}
	readers.Wait()
	require.InEpsilon(b, agents*int(paceWindow/deltaPause), len(delays), 0.1, "the deltas that arrived")
	return used / time.Duration(len(delays)), delays
}

// The peer has a socket for each agent. Belay has the same or, as in its UI, one for all.
// No frame passes through a keeper, but they are counted too.
func BenchmarkModelPace(b *testing.B) {
	const agents = 50
	measure := func(b *testing.B, clients int, keep bool) {
		dialPeer, peer := startWebsocketd(b, testkit.ScriptedBinary(b), "--run", drip)
		var sockets []*websocket.Conn
		for range agents {
			sockets = append(sockets, dialPeer())
		}
		theirs, theirDelays := watchDeltas(b, agents, sockets, []int{peer})

		s, ids := startIdleAgents(b, agents, keep)
		sockets = nil
		for share := range slices.Chunk(ids, agents/clients) {
			socket := s.Dial("")
			for _, id := range share {
				socket.Send(testkit.JSON{"type": "subscribe", "block_id": id})
			}
			sockets = append(sockets, socket.Conn)
		}
		pids := belayProcesses(b, s, ids)
		for _, id := range ids {
			s.Send(id, drip)
		}
		ours, delays := watchDeltas(b, agents, sockets, pids)

		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ours.Seconds()*1e6, "µs/delta")
		b.ReportMetric(theirs.Seconds()*1e6, "websocketd-µs/delta")
		b.ReportMetric(float64(ours)/float64(theirs), "x-websocketd")
		b.ReportMetric(middle(delays).Seconds()*1000, "median-ms")
		b.ReportMetric(slices.Max(delays).Seconds()*1000, "longest-ms")
		b.ReportMetric(slices.Max(theirDelays).Seconds()*1000, "websocketd-longest-ms")
	}
	b.Run("SocketEach", func(b *testing.B) { measure(b, agents, false) })
	b.Run("OneSocket", func(b *testing.B) { measure(b, 1, false) })
	b.Run("KeepAgents", func(b *testing.B) { measure(b, agents, true) })
}

// belayProcesses returns the server, the keepers of some blocks' agents, and the worker that started those, if one did.
func belayProcesses(b *testing.B, s *testkit.Server, ids []string) []int {
	pids := []int{s.PID()}
	for _, id := range ids {
		agent, err := ptable.Lookup(s.Block(id).PID())
		require.NoError(b, err)
		keeper, err := ptable.Lookup(agent.Parent)
		require.NoError(b, err)
		pids = append(pids, agent.Parent, keeper.Parent)
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// metric returns one of the server's metrics, which must be above zero.
func metric(b *testing.B, s *testkit.Server, name string) (value float64) {
	request := s.NewRequest(http.MethodGet, "", nil)
	request.URL.Path = "/metrics"
	reply, err := s.Try(request)
	require.NoError(b, err)
	for line := range strings.Lines(string(reply.Body)) {
		_, _ = fmt.Sscanf(line, name+" %f", &value)
	}
	require.Positive(b, value)
	return value
}

// Each commit is one fsync.
func BenchmarkStreamingCommits(b *testing.B) {
	measure := func(b *testing.B, keep bool) {
		s, ids := startIdleAgents(b, 100, keep)
		for _, id := range ids {
			s.Send(id, drip)
		}
		time.Sleep(paceSettle)
		before := metric(b, s, "belay_commits_total")
		time.Sleep(paceWindow)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric((metric(b, s, "belay_commits_total")-before)/paceWindow.Seconds(), "commits/s")
	}
	b.Run("Local", func(b *testing.B) { measure(b, false) })
	b.Run("KeepAgents", func(b *testing.B) { measure(b, true) })
}
