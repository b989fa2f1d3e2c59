package bench

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
)

// timeToAnswer starts a server, and times it until it has answered a request for the newest blocks.
func timeToAnswer(b *testing.B, s *testkit.Server) time.Duration {
	cmd := s.Command("--listen", strings.TrimPrefix(s.URL, "http://"))
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	began := time.Now()
	require.NoError(b, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(b, err)
	s.Get("/blocks?limit=20").Expect(200)
	took := time.Since(began)

	s.HTTP.CloseIdleConnections()
	require.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(b, cmd.Wait())
	return took
}

func BenchmarkStartUp(b *testing.B) {
	empty, full := testkit.StartServer(b), testkit.StartServer(b)
	empty.Stop()
	fillStore(b, full, 100_000)
	var withNone, withMany []time.Duration
	for range 15 {
		withNone, withMany = append(withNone, timeToAnswer(b, empty)), append(withMany, timeToAnswer(b, full))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(withNone).Seconds()*1000, "empty-ms")
	b.ReportMetric(float64(middle(withMany))/float64(middle(withNone)), "x-empty")
}

// Each start is on a new copy of a store that the release wrote, so that today's has every migration to run.
func BenchmarkFirstStart(b *testing.B) {
	s, release := testkit.NewServer(b), testkit.ReleaseBinary(b)
	s.Program = release
	s.Start()
	fillStore(b, s, 100_000)
	written := filepath.Join(s.Dir, "written")
	require.NoError(b, os.Rename(s.DataDir, written))
	start := func(program string) time.Duration {
		require.NoError(b, os.RemoveAll(s.DataDir))
		require.NoError(b, os.CopyFS(s.DataDir, os.DirFS(written)))
		syscall.Sync() // or the first commit would wait for the copy
		s.Program = program
		return timeToAnswer(b, s)
	}
	var ofRelease, ofToday []time.Duration
	for range 9 {
		ofRelease, ofToday = append(ofRelease, start(release)), append(ofToday, start(testkit.Binary(b)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(ofRelease).Seconds()*1000, "release-ms")
	b.ReportMetric(float64(middle(ofToday))/float64(middle(ofRelease)), "x-release")
}

// cpuTime returns how long the threads of some processes have run.
func cpuTime(b *testing.B, pids []int) (total time.Duration) {
	for _, pid := range pids {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		require.NoError(b, err)
		require.NotEmpty(b, threads)
		for _, thread := range threads {
			var ran time.Duration
			stat, _ := os.ReadFile(thread)
			_, _ = fmt.Sscan(string(stat), &ran)
			total += ran
		}
	}
	return total
}

// privateMiB returns a process's RssAnon. The rest of its RSS is mostly the
// binary, which processes share and the kernel can drop.
func privateMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	var kib float64
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "RssAnon: %f", &kib)
	}
	require.Positive(b, kib)
	return kib / 1024
}

// The server and its keepers are measured; the agents themselves are not Belay's.
func BenchmarkIdle(b *testing.B) {
	const settle, window = 6 * time.Second, 130 * time.Second // the runtime collects every two minutes
	s := testkit.StartWithScripted(b)
	s.Get("/blocks").Expect(200)
	time.Sleep(settle)
	fresh := privateMiB(b, s.PID())

	tab, pids := s.Dial(""), []int{s.PID()}
	for range 10 {
		id := s.NewBlock(nil)
		tab.Send(testkit.JSON{"type": "subscribe", "block_id": id})
		s.Ask(id, "say hello")
		agent, err := ptable.Lookup(s.Block(id).PID())
		require.NoError(b, err)
		pids = append(pids, agent.Parent)
	}
	go func() { _ = receive(b.Context(), tab.Conn, func([]byte) bool { return false }) }()

	time.Sleep(settle)
	before := cpuTime(b, pids)
	time.Sleep(window)
	used := cpuTime(b, pids) - before

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/window.Seconds(), "%-of-a-core")
	b.ReportMetric(fresh, "private-MiB")
	b.ReportMetric(privateMiB(b, s.PID()), "private-with-agents-MiB")
	b.ReportMetric(privateMiB(b, pids[1]), "keeper-MiB")
}
