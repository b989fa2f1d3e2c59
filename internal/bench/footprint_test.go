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

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/testkit"
)

// addBlocks fills a stopped server's store with sessions that have had a turn.
func addBlocks(b *testing.B, s *testkit.Server, count int) {
	database, err := db.Open(b.Context(), filepath.Join(s.DataDir, "belay.db"))
	require.NoError(b, err)
	defer database.Close()
	files := filestore.New(database)
	store := blocks.New(database, files)
	var turn filestore.Batch
	for _, kind := range []event.Type{event.TypeUser, event.TypeText, event.TypeResult} {
		turn.Add(event.Event{Type: kind, Text: event.TextOf("a few words")})
	}
	require.NoError(b, database.Write(func(tx *db.Tx) error {
		for range count {
			block := &blocks.Block{Record: blocks.Record{Kind: blocks.Session, Agent: "demo", Cwd: s.Work}}
			if err := store.Create(tx, block); err != nil {
				return err
			}
			if _, err := files.AppendBatch(tx, block.ID, &turn); err != nil {
				return err
			}
		}
		return nil
	}))
}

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
	full.Stop()
	addBlocks(b, full, 100_000)
	var withNone, withMany []time.Duration
	for range 15 {
		withNone, withMany = append(withNone, timeToAnswer(b, empty)), append(withMany, timeToAnswer(b, full))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(withNone).Seconds()*1000, "empty-ms")
	b.ReportMetric(float64(middle(withMany))/float64(middle(withNone)), "x-empty")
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

// privateMiB returns the memory that a process has written, and so shares with no other.
func privateMiB(b *testing.B, pid int) float64 {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	require.NoError(b, err)
	var clean, dirty float64
	for line := range strings.Lines(string(rollup)) {
		_, _ = fmt.Sscanf(line, "Private_Clean: %f", &clean)
		_, _ = fmt.Sscanf(line, "Private_Dirty: %f", &dirty)
	}
	return (clean + dirty) / 1024
}

// The server and its keepers are measured; the agents themselves are not Belay's.
func BenchmarkIdle(b *testing.B) {
	const settle, window = 6 * time.Second, 130 * time.Second // the runtime collects every two minutes
	s := testkit.StartWithScripted(b)
	s.Get("/blocks").Expect(200)
	starting, _ := s.RSS()
	time.Sleep(settle)
	fresh, _ := s.RSS()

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
	withAgents, _ := s.RSS()

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/window.Seconds(), "%-of-a-core")
	b.ReportMetric(float64(starting)/(1<<20), "RSS-at-start-MiB")
	b.ReportMetric(float64(fresh)/(1<<20), "RSS-MiB")
	b.ReportMetric(float64(withAgents)/(1<<20), "RSS-with-agents-MiB")
	b.ReportMetric(privateMiB(b, pids[1]), "keeper-MiB")
}
