package bodies_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
	"testing/synctest"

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
	begun bool
	err   error
	steps chan http.HandlerFunc
	end   context.CancelFunc
}

func send(t *testing.T, budget *bodies.Budget, body io.Reader) *request {
	ctx, end := context.WithCancel(t.Context())
	sent := &request{steps: make(chan http.HandlerFunc), end: end}
	go func() {
		sent.err = budget.Serve(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body), 40*mib, sent.handle)
	}()
	synctest.Wait()
	return sent
}

func (sent *request) handle(w http.ResponseWriter, r *http.Request) {
	for sent.begun = true; ; {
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

func TestLargeBodiesTakeTurnsAndSmallerOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		budget := bodies.NewBudget(dir)
		first, second, third := send(t, budget, sized(40*mib)), send(t, budget, sized(17*mib)), send(t, budget, sized(17*mib))
		assert.Equal(t, []bool{true, false, false}, []bool{first.begun, second.begun, third.begun})

		medium := []*request{send(t, budget, sized(8*mib)), send(t, budget, sized(8*mib)), send(t, budget, sized(mib+1))}
		assert.Equal(t, []bool{true, true, false}, []bool{medium[0].begun, medium[1].begun, medium[2].begun})
		assert.True(t, send(t, budget, sized(mib)).begun)
		medium[2].hangUp()
		assert.ErrorIs(t, medium[2].err, context.Canceled)
		assert.False(t, medium[2].begun)

		first.hangUp()
		assert.Equal(t, []bool{true, false}, []bool{second.begun, third.begun})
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
		assert.Equal(t, []bool{false, true, false}, []bool{slow.begun, waits.begun, replies.begun})

		waits.do(func(_ http.ResponseWriter, r *http.Request) { bodies.Release(r.Context()) })
		assert.Equal(t, []bool{true, false}, []bool{replies.begun, last.begun})
		replies.do(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{")) })
		assert.True(t, last.begun)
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
