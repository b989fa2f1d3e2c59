package cluster

import (
	"bytes"
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/cluster/worker"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/proc/ptable"
)

const patience = 90 * time.Second

// fixture is a worker in this process, and the hub that it is connected to.
type fixture struct {
	*testing.T
	dataDir string
	join    wire.Join
	hub     *Hub
	remote  *Remote

	mismatchLogged atomic.Bool
}

// Write takes the worker's log.
func (f *fixture) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("version mismatch")) {
		f.mismatchLogged.Store(true)
	}
	return len(line), nil
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, dataDir: t.TempDir()}
	f.startHub(wire.Protocol)
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(t, worker.Run(t.Context(), worker.Config{DataDir: f.dataDir, Slots: 2, Buffer: 256 << 20, Version: "v1", Log: zerolog.New(f)}))
	})
	t.Cleanup(running.Wait)
	f.awaitOnline()
	f.hub.Settle()
	return f
}

func (f *fixture) startHub(protocol int) {
	text, err := NewCertificate()
	require.NoError(f, err)
	certificate, err := ParseCertificate(text)
	require.NoError(f, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(f, err)
	hub := NewHub("v2", NewTools(), zerolog.Nop())
	hub.protocol = protocol
	f.Cleanup(func() { _ = hub.Close() })
	f.join = wire.Join{Addresses: []string{listener.Addr().String()}, Pin: wire.Digest(certificate.Certificate[0]), Name: "w", Secret: "secret"}
	f.hub, f.remote = hub, hub.Add("w", wire.Digest([]byte("secret")), "", func() {})
	hub.Serve(listener, certificate)
	require.NoError(f, worker.SaveJoin(f.dataDir, f.join))
}

func (f *fixture) awaitOnline() {
	require.Eventually(f, func() bool { return f.remote.Status().Online }, patience, 5*time.Millisecond)
}

func (f *fixture) dropLink() {
	f.remote.mu.Lock()
	defer f.remote.mu.Unlock()
	if f.remote.link != nil {
		f.remote.link.drop()
	}
}

func (f *fixture) start(id, script string) proc.Process {
	ctx := proc.WaitForHost(f.Context(), func(bool) {})
	p, err := f.remote.Start(ctx, proc.Spec{ID: id, Command: proc.Command{Path: "sh", Args: []string{"-c", script}}})
	require.NoError(f, err)
	return p
}

// next returns the next Output that has lines or the exit.
func (f *fixture) next(p proc.Process) proc.Output {
	for {
		select {
		case output := <-p.Output():
			if output.Lines != nil || output.Exit != nil {
				return output
			}
		case <-time.After(patience):
			require.FailNow(f, "no output")
		}
	}
}

func TestFilesAndErrorsCrossUnchanged(t *testing.T) {
	f := setUp(t)
	ctx, host := t.Context(), f.remote
	path, content := filepath.Join(t.TempDir(), "new", "file"), bytes.Repeat([]byte("\xff\x00a"), filePiece)
	require.NoError(t, host.WriteAt(ctx, path, 0, content))
	require.NoError(t, host.Rename(ctx, path, path+"2"))
	read, err := host.ReadAt(ctx, path+"2", 1, 1<<30)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content[1:], read))
	found, err := host.Glob(ctx, filepath.Dir(path), "*2")
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.EqualValues(t, len(content), found[0].Size)

	require.NoError(t, host.Remove(ctx, path+"2"))
	_, err = host.Stat(ctx, path+"2")
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = host.Start(ctx, proc.Spec{ID: "a", Command: proc.Command{Path: "no-such-agent"}})
	require.ErrorIs(t, err, proc.ErrNoCommand)
	_, err = host.Run(ctx, proc.Command{Path: "true", Dir: path})
	require.ErrorIs(t, err, proc.ErrNoDir)
	_, err = host.Attach(ctx, "unknown", 0)
	require.ErrorIs(t, err, proc.ErrGone)
}

func TestBrokenLinksLoseAndRepeatNothing(t *testing.T) {
	f := setUp(t)
	starts := filepath.Join(t.TempDir(), "starts")
	time.AfterFunc(2*time.Millisecond, f.dropLink) // with the start on its way
	p := f.start("a", "echo >>"+starts+"; exec cat")

	const lines = 300
	for i := range uint64(lines) {
		p.Write(proc.Input{Seq: i + 1, Data: []byte(strconv.FormatUint(i, 10) + "\n"), Close: i == lines-1})
	}
	seen := 0
	for output := f.next(p); output.Exit == nil; output = f.next(p) {
		for _, line := range output.Lines {
			require.Equal(t, strconv.Itoa(seen), line.Text)
			if seen++; seen%60 == 30 {
				f.dropLink()
			}
		}
		p.Ack(output.Cursor)
	}
	assert.Equal(t, lines, seen)
	started, err := os.ReadFile(starts)
	require.NoError(t, err)
	assert.Equal(t, "\n", string(started))
}

func TestLargeInputAndOutput(t *testing.T) {
	f := setUp(t)
	p := f.start("a", "cat")
	p.Write(proc.Input{Seq: 1, Data: bytes.Repeat([]byte("x"), 6<<20), Close: true})
	assert.Equal(t, 6<<20, len(f.next(p).Lines[0].Text))
	assert.Equal(t, &proc.Exit{}, f.next(p).Exit)
}

func TestNextServerGoesOnFromItsCursor(t *testing.T) {
	f := setUp(t)
	kept, forgotten := f.start("kept", "cat"), ptable.Identify(f.start("forgotten", "cat").PID())
	kept.Write(proc.Input{Seq: 1, Data: []byte("stored\n")})
	stored := f.next(kept)
	kept.Ack(stored.Cursor)
	kept.Write(proc.Input{Seq: 2, Data: []byte("not stored\n")})
	f.next(kept)

	require.NoError(t, f.hub.Close())
	f.startHub(wire.Protocol)
	f.awaitOnline()
	again, err := f.remote.Attach(t.Context(), "kept", stored.Cursor)
	require.NoError(t, err)
	assert.Equal(t, kept.PID(), again.PID())
	assert.Equal(t, []proc.Line{{Text: "not stored"}}, f.next(again).Lines)
	assert.True(t, forgotten.Alive(), "nothing is ended before recovery is over")

	f.hub.Settle()
	require.Eventually(t, func() bool { return !forgotten.Alive() }, patience, 5*time.Millisecond)
	again.Write(proc.Input{Seq: 2, Data: []byte("not stored\n")})
	again.Write(proc.Input{Seq: 3, Data: []byte("new\n")})
	assert.Equal(t, []proc.Line{{Text: "new"}}, f.next(again).Lines)
}

func TestATrickleBypassesTheStreamAndLosesNothing(t *testing.T) {
	f := setUp(t)
	p := f.start("a", "cat")
	var inputs, cursor uint64
	write := func(padding int) []proc.Line {
		inputs++
		text := strconv.FormatUint(inputs, 10) + strings.Repeat(".", padding)
		p.Write(proc.Input{Seq: inputs, Data: []byte(text + "\n")})
		return []proc.Line{{Text: text}}
	}
	expect := func(lines []proc.Line) {
		output := f.next(p)
		require.Equal(t, lines, output.Lines)
		cursor = output.Cursor
	}
	// It ends with three messages that the stream never had, all acknowledged.
	trickle := func() {
		for giveUp := time.Now().Add(patience); f.lastInStream("a")+3 > cursor; p.Ack(cursor) {
			require.True(t, time.Now().Before(giveUp), "every message goes through the stream")
			expect(write(0))
		}
	}

	trickle()
	expect(write(100_000))
	assert.Equal(t, cursor, f.lastInStream("a"), "a large message is stored, under its own number")

	trickle()
	onItsWay := write(0)
	f.dropLink()
	expect(onItsWay)

	trickle()
	for range 2 * wire.MaxDirect {
		expect(write(0))
	}
	assert.Equal(t, cursor, f.lastInStream("a"), "what a server does not acknowledge is stored")

	p.Ack(cursor)
	trickle()
	stored, notStored := cursor, write(0)
	expect(notStored)
	require.NoError(t, f.hub.Close())
	f.startHub(wire.Protocol)
	f.awaitOnline()
	p, err := f.remote.Attach(t.Context(), "a", stored)
	require.NoError(t, err)
	expect(notStored)
	expect(write(0))
}

// lastInStream returns the number of the last message in a process's stream.
func (f *fixture) lastInStream(id string) (last uint64) {
	require.NoError(f, f.remote.onLink(proc.WaitForHost(f.Context(), func(bool) {}), func(ctx context.Context, l *link) error {
		stream, err := l.streams.Stream(ctx, wire.Stream(id))
		if err == nil {
			last = stream.CachedInfo().State.LastSeq
		}
		return err
	}))
	return last
}

func TestVersionMismatchIsReportedAndKillsNothing(t *testing.T) {
	f := setUp(t)
	p := f.start("a", "cat")

	require.NoError(t, f.hub.Close())
	f.startHub(wire.Protocol + 1)
	f.hub.Settle() // so that, were the worker let in, its agent would be ended
	require.Eventually(t, func() bool { return f.remote.Status().Problem != "" }, patience, 5*time.Millisecond)
	assert.Regexp(t, `version mismatch.*v1.*v2`, f.remote.Status().Problem)
	assert.False(t, f.remote.Status().Online)
	require.Eventually(t, f.mismatchLogged.Load, patience, 5*time.Millisecond)

	require.NoError(t, f.hub.Close())
	f.startHub(wire.Protocol)
	f.awaitOnline()
	again, err := f.remote.Attach(t.Context(), "a", 0)
	require.NoError(t, err)
	assert.Equal(t, p.PID(), again.PID())
	again.Write(proc.Input{Seq: 1, Data: []byte("alive\n")})
	assert.Equal(t, []proc.Line{{Text: "alive"}}, f.next(again).Lines)
}
