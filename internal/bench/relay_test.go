package bench

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"nhooyr.io/websocket"

	"github.com/belay/belay/internal/testkit"
)

const (
	relayFrames = 100_000
	relayRounds = 7
	frameSize   = 700
)

// writeFrames returns a file of frames such as the real CLI prints, no two alike.
func writeFrames(b *testing.B, frames int) (path string) {
	sandbox := testkit.NewSandbox(b)
	file, err := os.Create(filepath.Join(sandbox.Dir, "frames"))
	require.NoError(b, err)
	defer file.Close()
	cmd := exec.CommandContext(b.Context(), testkit.ScriptedBinary(b), "--run", fmt.Sprint("messages ", frames, " ", frameSize))
	cmd.Env, cmd.Stdout = sandbox.Environ(), file
	require.NoError(b, cmd.Run())
	require.NoError(b, file.Sync()) // or a commit would wait for it
	return file.Name()
}

// middle returns the median.
func middle[T time.Duration | float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// receive passes each message to handle until that returns true. It is the client of both Belay and its peer.
func receive(ctx context.Context, conn *websocket.Conn, handle func(message []byte) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var message bytes.Buffer
	for {
		_, r, err := conn.Reader(ctx)
		if err != nil {
			return err
		}
		message.Reset()
		if _, err := io.Copy(&message, r); err != nil || handle(message.Bytes()) {
			return err
		}
	}
}

// receiveFrames reads until the words of so many frames have arrived.
func receiveFrames(ctx context.Context, conn *websocket.Conn, frames int) error {
	err := receive(ctx, conn, func(message []byte) bool {
		frames -= bytes.Count(message, []byte(`"type":"text"`))
		return frames <= 0
	})
	if err == nil && frames != 0 {
		return fmt.Errorf("%d frames too many", -frames)
	}
	return err
}

// startWebsocketd serves a command through the peer. Each connection that dial makes runs it once.
func startWebsocketd(b *testing.B, command ...string) (dial func() *websocket.Conn, pid int) {
	path, err := exec.LookPath("websocketd")
	if err != nil {
		testkit.Skip(b, "websocketd is not installed: `make bench` installs it")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	address := free.Addr().(*net.TCPAddr)
	require.NoError(b, free.Close())

	flags := []string{"--address=127.0.0.1", "--port=" + strconv.Itoa(address.Port), "--loglevel=fatal"}
	cmd := exec.CommandContext(b.Context(), path, append(flags, command...)...)
	cmd.Env = testkit.NewSandbox(b).Environ()
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	testkit.WaitFor(b, "websocketd", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
	return func() *websocket.Conn {
		conn, _, err := websocket.Dial(b.Context(), "ws://"+address.String(), nil) //nolint:bodyclose // the connection owns it
		require.NoError(b, err)
		b.Cleanup(func() { _ = conn.CloseNow() })
		return conn
	}, cmd.Process.Pid
}

// relayRate has a new server relay a file of frames, and returns the frames a second. The
// time runs from the request that starts the process, as the peer's does.
func relayRate(b *testing.B, file string, prepare func(s *testkit.Server, blockID string)) (rate float64, peakRSS int64) {
	s := testkit.StartWithScripted(b)
	defer s.Stop() // so that its indexing does not run into the next round
	id := s.NewBlock(nil)
	if prepare != nil {
		prepare(s, id)
	}
	socket := s.Dial("block_id=" + id)
	began := time.Now()
	s.Send(id, "cat "+file)
	require.NoError(b, receiveFrames(b.Context(), socket.Conn, relayFrames))
	rate = relayFrames / time.Since(began).Seconds()
	_, peakRSS = s.RSS()
	return rate, peakRSS
}

func BenchmarkRelay(b *testing.B) {
	file := writeFrames(b, relayFrames)
	dialPeer, _ := startWebsocketd(b, "cat", file)
	var ours, theirs []float64
	for range relayRounds {
		began := time.Now()
		require.NoError(b, receiveFrames(b.Context(), dialPeer(), relayFrames))
		theirs = append(theirs, relayFrames/time.Since(began).Seconds())
		rate, _ := relayRate(b, file, nil)
		ours = append(ours, rate)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(ours), "frames/s")
	b.ReportMetric(middle(theirs), "websocketd-frames/s")
	b.ReportMetric(middle(ours)/middle(theirs), "x-websocketd")
}

func BenchmarkStalledClient(b *testing.B) {
	file := writeFrames(b, relayFrames)
	var slowdown, addedMiB []float64
	for range relayRounds {
		alone, aloneRSS := relayRate(b, file, nil)
		beside, besideRSS := relayRate(b, file, func(s *testkit.Server, id string) { s.Dial("block_id=" + id) })
		slowdown, addedMiB = append(slowdown, beside/alone), append(addedMiB, float64(besideRSS-aloneRSS)/(1<<20))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(addedMiB), "added-MiB")
	b.ReportMetric(middle(slowdown), "x-rate-without-it")
}

const (
	ticks     = 600
	tickPause = 5 * time.Millisecond
)

// delaysOf returns how long ago each "sent at UNIXNANO;" in a message was written.
func delaysOf(message []byte) (delays []time.Duration) {
	now := time.Now()
	for _, rest := range bytes.Split(message, []byte("sent at "))[1:] {
		digits, _, _ := bytes.Cut(rest, []byte(";"))
		sent, _ := strconv.ParseInt(string(digits), 10, 64) // one that is garbled shows as decades
		delays = append(delays, now.Sub(time.Unix(0, sent)))
	}
	return delays
}

func receiveTicks(b *testing.B, conn *websocket.Conn) (delays []time.Duration) {
	require.NoError(b, receive(b.Context(), conn, func(message []byte) bool {
		delays = append(delays, delaysOf(message)...)
		return len(delays) >= ticks
	}))
	return delays
}

// bareCommits times fsynced inserts of one frame into one table, at the pace of the frames.
func bareCommits(b *testing.B) (took []time.Duration) {
	bare, err := sql.Open("sqlite3", filepath.Join(testkit.NewSandbox(b).Dir, "bare.db")+"?_journal_mode=WAL&_synchronous=FULL")
	require.NoError(b, err)
	defer bare.Close()
	_, err = bare.Exec(`CREATE TABLE frames (data BLOB)`)
	require.NoError(b, err)
	insert, err := bare.Prepare(`INSERT INTO frames VALUES (?)`)
	require.NoError(b, err)
	defer insert.Close()

	ticker := time.NewTicker(tickPause)
	defer ticker.Stop()
	for range ticks {
		<-ticker.C
		began := time.Now()
		_, err := insert.Exec(make([]byte, frameSize))
		took = append(took, time.Since(began))
		require.NoError(b, err)
	}
	return took
}

func BenchmarkLatency(b *testing.B) {
	script := fmt.Sprint("tick ", ticks, " ", tickPause)
	dialPeer, _ := startWebsocketd(b, testkit.ScriptedBinary(b), "--run", script)
	var ours, theirs, commits []time.Duration
	for range 3 {
		theirs = append(theirs, receiveTicks(b, dialPeer())...)
		commits = append(commits, bareCommits(b)...)
		s := testkit.StartWithScripted(b)
		id := s.NewBlock(nil)
		socket := s.Dial("block_id=" + id)
		s.Send(id, script)
		ours = append(ours, receiveTicks(b, socket.Conn)...)
		s.Stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(middle(ours).Microseconds()), "µs")
	b.ReportMetric(float64(middle(theirs).Microseconds()), "websocketd-µs")
	b.ReportMetric(float64(middle(commits).Microseconds()), "commit-µs")
	b.ReportMetric(float64(middle(ours))/float64(middle(theirs)+middle(commits)), "x-sum")
}

// Every client follows every agent, so each event is stored once and sent ten times.
func BenchmarkHundredAgents(b *testing.B) {
	const agents, clients, frames = 100, 10, 5000
	file, share := writeFrames(b, relayFrames), writeFrames(b, frames)
	var many, single []float64
	for range relayRounds {
		rate, _ := relayRate(b, file, nil)
		single = append(single, rate)

		s := testkit.StartWithScripted(b, "--max-agents", strconv.Itoa(agents))
		ids, seqs := make([]string, agents), make([]int64, agents)
		for i := range ids {
			ids[i] = s.NewBlock(nil)
			s.Ask(ids[i], "say ready")
			seqs[i] = s.Block(ids[i]).LastSeq
		}
		var received errgroup.Group
		for range clients {
			socket := s.Dial("")
			for i, id := range ids {
				socket.Send(testkit.JSON{"type": "subscribe", "block_id": id, "after": seqs[i]})
			}
			received.Go(func() error { return receiveFrames(b.Context(), socket.Conn, agents*frames) })
		}

		began := time.Now()
		var turns sync.WaitGroup
		for _, id := range ids {
			turns.Go(func() { s.Ask(id, "cat "+share) })
		}
		turns.Wait()
		many = append(many, agents*frames/time.Since(began).Seconds())
		require.NoError(b, received.Wait(), "every client gets every event")
		s.Stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(many), "stored/s")
	b.ReportMetric(middle(many)/middle(single), "x-single-agent")
}
