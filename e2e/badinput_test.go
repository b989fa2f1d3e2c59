package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func TestBadRequestsGetAClearErrorAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	block, before := "/blocks/"+id, s.Get("/blocks").Body
	for _, c := range []struct {
		request, body string
		status        int
		detail        string
	}{
		{"POST /blocks", `{"name":`, 400, "body"},
		{"POST /blocks", `name=x`, 400, "body"},
		{"POST /blocks", `{} {}`, 400, "body"},
		{"POST /blocks", "{\"name\":\"\xff\"}", 400, "UTF-8"},
		{"POST /blocks", strings.Repeat("[", 100_000), 400, "body"},
		{"POST /blocks", `[]`, 422, "object"},
		{"POST /blocks", `{"colour":"x"}`, 422, "colour"},
		{"POST /blocks", `{"name":7}`, 422, "name"},
		{"POST /blocks", `{"cwd":"/no/such/place"}`, 422, "cwd: /no/such/place"},
		{"POST /blocks", `{"cwd":"/bin/sh"}`, 422, "cwd"},
		{"POST /blocks", `{"cwd":"/tmp\u0000"}`, 422, "cwd"},
		{"POST /blocks", `{"agent":"hal"}`, 422, "hal"},
		{"POST /blocks", `{"permission_mode":"yolo"}`, 422, "permission_mode"},
		{"POST /blocks", `{"model":"--help"}`, 422, "model"},
		{"POST /blocks", `{"session_id":"../other"}`, 422, "session_id"},
		{"POST /blocks", `{"meta":{"agent:sessionid":"x"}}`, 422, "agent:sessionid"},
		{"POST /blocks", `{"name":"` + strings.Repeat("x", 2<<20) + `"}`, 413, "1048576"},
		{"GET /blocks?limit=-1", "", 422, "limit"},
		{"GET /blocks?state=asleep", "", 422, "state"},
		{"GET /blocks?cursor=nonsense", "", 422, "cursor"},
		{"GET /blocks/none", "", 404, "none"},
		{"GET /nowhere", "", 404, "nowhere"},
		{"PUT /blocks", "{}", 405, "PUT"},
		{"POST /blocks/none/messages", `{"text":"hi"}`, 404, "none"},
		{"POST /blocks/none/stop", "", 404, "none"},
		{"POST /blocks/none/cancel", "", 404, "none"},
		{"POST /blocks/none/resume", "", 404, "none"},
		{"DELETE /blocks/none", "", 404, "none"},
		{"PATCH " + block, `{"name":"new","cwd":"/no/such/place"}`, 422, "cwd"},
		{"PATCH " + block + "/meta", `{"a":1,"session:active_pid":1}`, 422, "session:active_pid"},
		{"POST /service/update_object_meta", `{"oref":"tab:1","meta":{}}`, 422, "oref"},
		{"POST " + block + "/messages", "", 400, "body"},
		{"POST " + block + "/messages", `{"text":" "}`, 422, "text"},
		{"POST " + block + "/messages", `{"text":"hi","mode":"soon"}`, 422, "mode"},
		{"POST " + block + "/messages?wait=maybe", `{"text":"hi"}`, 422, "wait"},
		{"POST " + block + "/messages", `{"attachments":[{"media_type":"image/png","data":"!"}]}`, 422, "data"},
		{"POST " + block + "/messages", `{"attachments":[{"name":"../up","data":"AA=="}]}`, 422, "name"},
		{"POST " + block + "/requests/none", `{"decision":"allow"}`, 404, "none"},
		{"POST " + block + "/requests/none", `{"decision":"maybe"}`, 422, "decision"},
		{"GET " + block + "/events?limit=10001", "", 422, "limit"},
		{"GET " + block + "/events?after=x", "", 422, "after"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		response := s.Do(method, path, c.body)
		if assert.Equal(t, c.status, response.Status, "%s %.60s: %s", c.request, c.body, response.Body) {
			assert.Contains(t, response.Problem(c.status).Detail, c.detail, "%s %.60s", c.request, c.body)
			assert.Equal(t, "application/problem+json", response.Header.Get("Content-Type"), c.request)
		}
	}
	assert.JSONEq(t, string(before), string(s.Get("/blocks").Body))
	assert.Empty(t, s.ScriptedProcesses(t))
}

func TestABadSocketMessageIsAnsweredAndTheSocketLives(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	socket := s.Dial("")
	for code, message := range map[string]any{
		"malformed":     "text",
		"invalid_value": testkit.JSON{"type": "dance"},
		"not_found":     testkit.JSON{"type": "subscribe", "block_id": "none"},
	} {
		socket.Send(message)
		assert.Equal(t, code, socket.Until("an error", func(f testkit.Frame) bool { return f.Type == "error" }).Code)
	}
	socket.UntilBlock(s.NewBlock(nil), "the new block", func(testkit.Block) bool { return true })
}

func TestAServerThatCannotStartSaysWhyAndHarmsNothing(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	s.Send(id, "hang")
	running := s.WaitBlock(id, "a session", func(b testkit.Block) bool { return b.SessionID() != "" })
	refused := func(why string, args ...string) {
		output, status := s.Run(args...)
		assert.Equal(t, 1, status)
		assert.Contains(t, output, why)
	}
	address, err := url.Parse(s.URL)
	require.NoError(t, err)

	refused("in use by another Belay", "--listen", "127.0.0.1:0")
	refused(address.Host+" is already in use", "--listen", address.Host, "--data-dir", filepath.Join(s.Dir, "other"))
	assert.Equal(t, running, s.Block(id))
	assert.True(t, testkit.FindProcess(t, running.PID()).Alive())
	assert.FileExists(t, filepath.Join(s.DataDir, "server.json"))
	info, err := os.Stat(s.DataDir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())

	s.Stop()
	database := sqlx.MustOpen("sqlite3", filepath.Join(s.DataDir, "belay.db"))
	defer database.Close()
	database.MustExec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, 1)")
	refused("newer", "--listen", "127.0.0.1:0")
	database.MustExec("DELETE FROM goose_db_version WHERE version_id = 99999")
	s.Start()
	assert.True(t, s.Block(id).Interrupted())
}

func TestForeignPagesAndStrangersAreRefusedWithNoEffect(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	address, err := url.Parse(s.URL)
	require.NoError(t, err)
	rebound := "other.example:" + address.Port()
	for name, c := range map[string]struct {
		host, origin, token string
		status              int
	}{
		"a foreign Origin":                       {"", "http://other.example", s.Token, 403},
		"another port of this machine":           {"", "http://127.0.0.1:1", s.Token, 403},
		"the default port of this machine":       {"", "http://127.0.0.1", s.Token, 403},
		"an opaque Origin":                       {"", "null", s.Token, 403},
		"a foreign Host with a matching Origin":  {rebound, "http://" + rebound, s.Token, 403},
		"no token":                               {"", s.URL, "", 401},
		"a token that is only the start of ours": {"", s.URL, s.Token[:len(s.Token)-1], 401},
	} {
		socket := s.NewRequest(http.MethodGet, "/ws", nil)
		for header, value := range map[string]string{
			"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
		} {
			socket.Header.Set(header, value)
		}
		for _, request := range []*http.Request{s.NewRequest(http.MethodPost, "/blocks", "{}"), socket} {
			request.Host = c.host
			request.Header.Set("Origin", c.origin)
			request.Header.Set("Authorization", "Bearer "+c.token)
			response, err := s.Try(request)
			require.NoError(t, err, name)
			assert.Equal(t, c.status, response.Status, "%s: %s", name, request.URL.Path)
		}
	}
	assert.Empty(t, s.Get("/blocks").Field("blocks").Array())
}

func TestAServerBehindAProxyAnswersToItsNameAndPath(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--base-path", "/x/y", "--allow-host", "belay.example")
	request := s.NewRequest(http.MethodGet, "/openapi.json", nil)
	request.Host = "belay.example"
	request.Header.Set("Origin", "https://belay.example")
	document, err := s.Try(request)
	require.NoError(t, err)
	assert.Equal(t, "/x/y/api/v1", document.Expect(http.StatusOK).Field("servers.0.url").Str)

	probe, err := http.NewRequestWithContext(t.Context(), http.MethodHead, s.URL+"/healthz", nil)
	require.NoError(t, err)
	health, err := s.Try(probe)
	require.NoError(t, err)
	health.Expect(http.StatusOK)
}
