package e2e

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func TestTheServerRefusesADamagedDatabase(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	s.Ask(s.NewBlock(nil), "say hello")
	s.Stop()
	path := filepath.Join(s.DataDir, "belay.db")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	copy(data[len(data)/2:], strings.Repeat("?", 20_000))
	require.NoError(t, os.WriteFile(path, data, 0o600))

	output, status := s.Run("--listen", "127.0.0.1:0")

	assert.Equal(t, 1, status)
	assert.Contains(t, output, path+" is damaged")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, string(data) == string(after), "the file has changed")
}

func TestAConnectionOverTheLimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	status := func(conn net.Conn) int {
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	var held []net.Conn
	for range 2048 {
		conn := dial()
		_, err := conn.Write([]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		require.NoError(t, err)
		held = append(held, conn)
	}
	require.Equal(t, http.StatusOK, status(held[len(held)-1]))

	assert.Equal(t, http.StatusServiceUnavailable, status(dial()))

	require.NoError(t, held[0].Close())
	testkit.WaitFor(t, "room for a connection", func() bool {
		reply, err := s.Try(s.NewRequest(http.MethodGet, "/blocks", nil))
		return err == nil && reply.Status == http.StatusOK
	})
}

func TestASocketIsHeldToItsLimits(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	ids := make([]string, 1025)
	for i := range ids {
		ids[i] = s.NewBlock(nil)
	}
	socket := s.Dial("")
	for _, id := range ids {
		socket.Send(testkit.JSON{"type": "subscribe", "block_id": id})
	}
	socket.Send("malformed, and so the last to be answered")
	for _, code := range []string{"too_large", "malformed"} {
		assert.Equal(t, code, socket.Until("an error", func(f testkit.Frame) bool { return f.Type == "error" }).Code)
	}

	socket.Send(strings.Repeat("x", 16<<10))
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	var err error
	for err == nil {
		_, _, err = socket.Conn.Read(ctx)
	}
	assert.NoError(t, ctx.Err(), "the socket stayed open")
}

func TestLogsHoldNoTokenAndNoPrompt(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--log-level", "debug")
	id := s.NewBlock(testkit.JSON{"system_prompt": "confidential"})
	s.Ask(id, testkit.Lines("say confidential", "err confidential", "out confidential", "exit 3"))
	s.Post("/blocks/"+id+"/messages", `{"text": "confidential`).Expect(http.StatusBadRequest)
	s.Post("/runs?wait=true", testkit.JSON{"prompt": "err confidential\nexit 1"}).Expect(http.StatusOK)
	s.Dial("").Send("confidential")
	s.Send(id, testkit.Lines("say confidential", "hang"))
	s.WaitState(id, "running")
	s.Kill9()
	s.Start()
	s.Stop()

	assert.Contains(t, s.Log(), "shutting down")
	assert.NotContains(t, s.Log(), "confidential")
	assert.NotContains(t, s.Log(), s.Token)
}

func TestMetricsCountTurnsAndNeedTheToken(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	s.Ask(id, "say one")
	s.Ask(id, "say two")
	s.Patch("/blocks/"+id, testkit.JSON{"name": "counted"}).Block() // a later commit, so the counters have caught up
	request := s.NewRequest(http.MethodGet, "", nil)
	request.URL.Path = "/metrics"

	reply, err := s.Try(request)
	require.NoError(t, err)
	for _, line := range []string{
		`belay_turns_total{agent="claude",status="ok"} 2`, `belay_tokens_total{agent="claude",kind="input"} 200`,
		`belay_cost_usd_total{agent="claude"} 0.002`, `belay_slots_held 1`,
	} {
		assert.Contains(t, string(reply.Body), line+"\n")
	}

	request.Header.Del("Authorization")
	reply, err = s.Try(request)
	require.NoError(t, err)
	reply.Expect(http.StatusUnauthorized)
}
