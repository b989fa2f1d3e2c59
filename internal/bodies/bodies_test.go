package bodies_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/fault"
)

const mib = 1 << 20

var zeros = make([]byte, 40*mib)

func sized(bytesLong int) io.Reader { return bytes.NewReader(zeros[:bytesLong]) }

// request is one whose handler, once it has begun, does what it is told until it is ended.
type request struct {
	begun atomic.Bool
	err   error
	steps chan http.HandlerFunc
	end   context.CancelFunc
}

func send(t *testing.T, budget *bodies.Budget, body io.Reader) *request {
	ctx, end := context.WithCancel(t.Context())
	sent := &request{steps: make(chan http.HandlerFunc), end: end}
	var w http.ResponseWriter = httptest.NewRecorder()
	if over, ok := body.(*upload); ok {
		w = connected{w, over.server}
	}
	go func() {
		sent.err = budget.Serve(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body), 40*mib, sent.handle)
	}()
	synctest.Wait()
	return sent
}

func (sent *request) handle(w http.ResponseWriter, r *http.Request) {
	sent.begun.Store(true)
	for {
		select {
		case step := <-sent.steps:
			step(w, r)
		case <-r.Context().Done():
			return
		}
	}
}

func (sent *request) do(step http.HandlerFunc) {
	sent.steps <- step
	synctest.Wait()
}

func (sent *request) hangUp() {
	sent.end()
	synctest.Wait()
}

// upload is a body that comes over a connection, and so has a deadline.
type upload struct {
	server net.Conn
	parts  chan []byte // closed at the body's end
	read   int
}

func newUpload(t *testing.T) *upload {
	server, client := net.Pipe()
	u := &upload{server: server, parts: make(chan []byte, 2)}
	context.AfterFunc(t.Context(), func() { _ = client.Close() })
	go func() {
		defer client.Close()
		for {
			select {
			case part, more := <-u.parts:
				if !more {
					return
				}
				_, _ = client.Write(part)
			case <-t.Context().Done():
				return
			}
		}
	}()
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.server.Read(p)
	u.read += n
	return n, err
}

func (u *upload) write(size int) {
	u.parts <- zeros[:size]
	synctest.Wait()
}

func (u *upload) end() {
	close(u.parts)
	synctest.Wait()
}

type connected struct {
	http.ResponseWriter
	conn net.Conn
}

func (c connected) SetReadDeadline(at time.Time) error { return c.conn.SetReadDeadline(at) }

func TestLargeBodiesTakeTurnsAndSmallerOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		budget := bodies.NewBudget(dir)
		first, second, third := send(t, budget, sized(40*mib)), send(t, budget, sized(17*mib)), send(t, budget, sized(17*mib))
		assert.Equal(t, []bool{true, false, false}, []bool{first.begun.Load(), second.begun.Load(), third.begun.Load()})

		medium := []*request{send(t, budget, sized(8*mib)), send(t, budget, sized(8*mib)), send(t, budget, sized(mib+1))}
		assert.Equal(t, []bool{true, true, false}, []bool{medium[0].begun.Load(), medium[1].begun.Load(), medium[2].begun.Load()})
		assert.True(t, send(t, budget, sized(mib)).begun.Load())
		medium[2].hangUp()
		assert.ErrorIs(t, medium[2].err, context.Canceled)
		assert.False(t, medium[2].begun.Load())

		first.hangUp()
		assert.Equal(t, []bool{true, false}, []bool{second.begun.Load(), third.begun.Load()})
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left, "a crash would leave these behind")
	})
}

func TestOnlyWorkOnABodyHoldsUpOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := bodies.NewBudget(t.TempDir())
		rest, sender := io.Pipe()
		defer sender.Close()
		slow := send(t, budget, io.MultiReader(sized(17*mib), rest))
		waits, replies, last := send(t, budget, sized(17*mib)), send(t, budget, sized(17*mib)), send(t, budget, sized(17*mib))
		assert.Equal(t, []bool{false, true, false}, []bool{slow.begun.Load(), waits.begun.Load(), replies.begun.Load()})

		waits.do(func(_ http.ResponseWriter, r *http.Request) { bodies.Release(r.Context()) })
		assert.Equal(t, []bool{true, false}, []bool{replies.begun.Load(), last.begun.Load()})
		replies.do(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{")) })
		assert.True(t, last.begun.Load())
	})
}

func TestSendersWaitUnreadForRoomOnTheDiskAndAllGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room, size, senders = 8 * mib, 6 * mib, 6
		budget := bodies.NewBudgetWithRoom(t.TempDir(), room)
		uploads := map[*request]*upload{}
		for range senders { // halves of bodies fill the room, and none can be worked on
			u := newUpload(t)
			uploads[send(t, budget, u)] = u
			u.write(size / 2)
		}
		assert.True(t, send(t, budget, sized(mib)).begun.Load(), "a small request waited")
		for _, u := range uploads {
			u.write(size / 2)
			u.end()
		}

		for len(uploads) > 0 {
			var read int
			var begun *request
			for sent, u := range uploads {
				require.NoError(t, sent.err)
				read += u.read - (bodies.Small + 1) // that much is in memory
				if sent.begun.Load() {
					begun = sent
				}
			}
			assert.LessOrEqual(t, read, room+size)
			require.NotNil(t, begun, "%d bodies wait for each other", len(uploads))
			assert.Equal(t, size, uploads[begun].read)
			time.Sleep(2 * bodies.Timeout) // which is not the senders' fault
			begun.hangUp()
			delete(uploads, begun)
		}
	})
}

func TestStalledSendersThatFillTheDisksRoomCannotKeepOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := bodies.NewBudgetWithRoom(t.TempDir(), 4*mib)
		stall := func(after int) *request {
			u := newUpload(t)
			sent := send(t, budget, u)
			u.write(after)
			return sent
		}
		fills := stall(4*mib - 1)
		passes := send(t, budget, sized(17*mib))
		assert.True(t, passes.begun.Load())
		passes.hangUp()

		hasSpare, leaves, waits := stall(2*mib), send(t, budget, sized(2*mib)), send(t, budget, sized(2*mib))
		leaves.hangUp()
		assert.ErrorIs(t, leaves.err, context.Canceled)
		assert.False(t, waits.begun.Load())
		time.Sleep(10 * time.Second)
		synctest.Wait()
		assert.True(t, fault.Is(hasSpare.err, fault.Unavailable), hasSpare.err)
		assert.True(t, waits.begun.Load())

		time.Sleep(bodies.Timeout)
		synctest.Wait()
		assert.ErrorIs(t, fills.err, bodies.ErrTimeout)
		assert.True(t, send(t, budget, sized(4*mib-1)).begun.Load(), "its room was not given back")
	})
}

func TestABodyComesWholeOrIsRefused(t *testing.T) {
	serve := func(dir string, body io.Reader) (got []byte, err error) {
		err = bodies.NewBudget(dir).Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", body), 2*mib,
			func(_ http.ResponseWriter, r *http.Request) { got, _ = bodies.ReadAll(r.Context()) })
		return got, err
	}
	dir := t.TempDir()
	for _, size := range []int{0, mib, mib + 1, 2 * mib} {
		sent := bytes.Repeat([]byte("0123456"), mib)[:size]
		got, err := serve(dir, bytes.NewReader(sent))
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sent, got), "%d bytes", size)
	}
	_, err := serve(dir, sized(2*mib+1))
	assert.True(t, fault.Is(err, fault.TooLarge), err)
	_, err = serve(dir, io.MultiReader(sized(mib+1), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.True(t, fault.Is(err, fault.Malformed), err)
	_, err = serve(dir, iotest.ErrReader(os.ErrDeadlineExceeded))
	assert.ErrorIs(t, err, bodies.ErrTimeout)
	_, err = serve(filepath.Join(dir, "missing"), sized(mib+1))
	assert.True(t, fault.Is(err, fault.Unavailable), err)
}
