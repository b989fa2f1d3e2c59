package e2e

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// invocation is a client command, with its two outputs kept apart.
type invocation struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func startCommand(t *testing.T, s *testkit.Server, stdin string, args ...string) *invocation {
	t.Helper()
	c := &invocation{Cmd: s.Command(args...)}
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(stdin), &c.stdout, &c.stderr
	require.NoError(t, c.Start())
	t.Cleanup(func() { _ = c.Process.Kill() })
	return c
}

// expect waits for the command to exit with a status, and returns what it printed.
func (c *invocation) expect(t *testing.T, status int) (stdout, stderr string) {
	t.Helper()
	defer time.AfterFunc(testkit.Patience, func() { _ = c.Process.Kill() }).Stop()
	_ = c.Wait() // the status says how it went
	require.Equal(t, status, c.ProcessState.ExitCode(), c.stderr.String())
	return c.stdout.String(), c.stderr.String()
}

func stdoutOf(t *testing.T, s *testkit.Server, status int, args ...string) string {
	t.Helper()
	stdout, _ := startCommand(t, s, "", args...).expect(t, status)
	return stdout
}

func stderrOf(t *testing.T, s *testkit.Server, status int, args ...string) string {
	t.Helper()
	_, stderr := startCommand(t, s, "", args...).expect(t, status)
	return stderr
}

func TestTheRunCommandPrintsTheAnswerAndItsStatusSaysHowItWent(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	assert.Equal(t, "hello there\n", stdoutOf(t, s, 0, "run", "say", "hello there"))
	long := strings.Repeat("é", 200_000)
	stdout, _ := startCommand(t, s, "say "+long, "run").expect(t, 0)
	assert.Equal(t, long+"\n", stdout)

	b := gjson.Parse(stdoutOf(t, s, 0, "run", "--json", "-m", "small", "-C", "..", "say json"))
	assert.Equal(t, []string{"json", "small", filepath.Dir(s.Work)}, []string{b.Get("result.text").Str, b.Get("model").Str, b.Get("cwd").Str})
	assert.Equal(t, "half\n", stdoutOf(t, s, 124, "run", "--timeout", "3s", "say half\nhang"))
	failure := stderrOf(t, s, 1, "run", "err \x1b[2Jwiped\x1bc\nexit 1")
	assert.Contains(t, failure, ` wiped\u001bc`, "a known code is dropped, and any other is spelled out")
	assert.NotContains(t, failure, "\x1b")
	assert.Contains(t, stderrOf(t, s, 2, "run", "--agent", "nobody", "hello"), "no agent")
	assert.Contains(t, stderrOf(t, s, 2, "run"), "prompt")

	s.Kill9()
	assert.Contains(t, stderrOf(t, s, 3, "run", "hello"), "no server is running")
}

func TestCtrlCCancelsARun(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	run := startCommand(t, s, "", "run", "stubborn\ntouch pid\nhang")
	agent := testkit.WaitForPIDFile(t, filepath.Join(s.Work, "pid"))
	require.NoError(t, run.Process.Signal(os.Interrupt))
	run.expect(t, 130)
	assert.True(t, agent.Reaped())
	assert.Equal(t, "cancelled", s.Get("/blocks").Field("blocks.0.result.status").Str)
}

func TestTheBatchCommand(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.UseScripted(t)
	testkit.WriteFile(t, filepath.Join(s.Work, "in.csv"), "\uFEFFJobs\r\nID; Step \r\na;say one\r\n\r\nb;await go\r\nc;say three\r\n")
	testkit.WriteFile(t, filepath.Join(s.Work, "bad.jsonl"), "{\"prompt\":\"say fine\"}\n{\"prompt\":\"\"}\n")
	assert.Equal(t, `{"key":"a","prompt":"say one","data":{"id":"a","step":"say one"}}
{"key":"b","prompt":"await go","data":{"id":"b","step":"await go"}}
{"key":"c","prompt":"say three","data":{"id":"c","step":"say three"}}
`, stdoutOf(t, s, 0, "batch", "in.csv", "--prompt", "{{step}}", "--dry-run"))

	s.Start()
	assert.Contains(t, stderrOf(t, s, 2, "batch", "bad.jsonl"), "bad.jsonl: line 2: prompt")
	_, refusal := startCommand(t, s, "prompt,cwd\n\nsay a,\n\nsay b,/no/such\n", "batch", "-").expect(t, 2)
	assert.Contains(t, refusal, "line 5: cwd", "which only the server can tell")
	stderrOf(t, s, 2, "batch", "in.csv", "-p", "{{step}}", "-o", "in.csv")
	require.Empty(t, s.ScriptedProcesses(t))

	id := strings.TrimSpace(stdoutOf(t, s, 0, "batch", "in.csv", "-p", "{{step}}", "-j", "1", "--detach", "--id", "mine"))
	batch := testBatch{t, s, id, "/batches/" + id}
	testkit.WaitFor(t, "the second item", func() bool { return len(s.ScriptedProcesses(t)) == 2 })
	attached := startCommand(t, s, "", "batch", "--attach", id, "-j", "2")
	batch.await("counts.ok", "2") // so it has attached
	s.Kill9()
	s.Start()
	stdout, stderr := attached.expect(t, 1)
	assert.JSONEq(t, `[["a","ok"],["b","interrupted"],["c","ok"]]`, gjson.Get(stdout, "..#.[key,status]").Raw)
	assert.Contains(t, stderr, "3/3  1 not ok  $0.0020")

	testkit.WriteFile(t, filepath.Join(s.Work, "go"), "")
	assert.Empty(t, stdoutOf(t, s, 0, "batch", "--attach", id, "--retry", "-o", "out.csv"))
	saved, err := os.ReadFile(filepath.Join(s.Work, "out.csv"))
	require.NoError(t, err)
	assert.Regexp(t, `^key,block_id,status,text.*\na,\w+,ok,one,`, string(saved))
	assert.Regexp(t, id+` +done +3/3 +3 +\$0.0030 +in.csv`, stdoutOf(t, s, 0, "ls", "--batches"))
	assert.EqualValues(t, 3, gjson.Get(stdoutOf(t, s, 0, "ls", "--batch", "mine", "--json"), "blocks.#").Int())
	assert.Contains(t, stderrOf(t, s, 2, "batch", "--attach", id, "--retry", "--model", "other"), "can be changed")

	assert.Contains(t, stderrOf(t, s, 4, "batch", "in.csv", "-p", "{{step}}", "--max-cost-usd", "0", "--id", "capped"), "--max-cost-usd")
	assert.EqualValues(t, 3, gjson.Get(stdoutOf(t, s, 0, "stop", "capped", "--json"), "counts.cancelled").Int())
}

func TestCommandsOnASession(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(testkit.JSON{"name": "evil\x1b[31m\nname"})
	assert.Contains(t, stdoutOf(t, s, 0, "send", id[:6], "hello \x1b[2J"), "no model")
	assert.Regexp(t, id+` +session +demo +idle +- +evil\\u001b\[31m name\n$`, stdoutOf(t, s, 0, "ls"))
	assert.Equal(t, id, gjson.Get(stdoutOf(t, s, 0, "ls", "--json", "--state", "idle"), "blocks.0.id").Str)

	log := stdoutOf(t, s, 0, "tail", id)
	assert.Regexp(t, `user +hello \\u001b\[2J\n`, log)
	assert.NotContains(t, log, "\x1b")
	assert.Equal(t, `["result"]`, gjson.Get(stdoutOf(t, s, 0, "tail", id, "-n", "1", "--json"), "..#.type").Raw)

	assert.Contains(t, stderrOf(t, s, 4, "send", id, "run touch made"), "waits for an answer")
	assert.Equal(t, id+" idle (cancelled)\n", stdoutOf(t, s, 0, "stop", id))
	message := strings.TrimSpace(stdoutOf(t, s, 0, "send", "--no-wait", id, "hello"))
	assert.Equal(t, event.StatusOK, s.WaitResult(id, message).Status)
	assert.Contains(t, stderrOf(t, s, 2, "stop", "nothing"), "no block")

	run := strings.TrimSpace(stdoutOf(t, s, 0, "run", "--agent", "demo", "--detach", "--id", "my/run", "hello"))
	assert.Regexp(t, `result +ok\n$`, stdoutOf(t, s, 0, "tail", "--follow", run))
	assert.Equal(t, run+" done (ok)\n", stdoutOf(t, s, 0, "stop", "my/run"))

	stdoutOf(t, s, 0, "backup", "copy.db")
	saved, err := os.ReadFile(filepath.Join(s.Work, "copy.db"))
	require.NoError(t, err)
	assert.True(t, bytes.HasPrefix(saved, []byte("SQLite format 3")) && bytes.Contains(saved, []byte(id)))
	stderrOf(t, s, 2, "backup", filepath.Join(s.DataDir, "belay.db"))
}

func TestTokenVersionAndDoctor(t *testing.T) {
	t.Parallel()
	s, _ := testkit.StartWithClaude(t)
	assert.Equal(t, s.Token+"\n", stdoutOf(t, s, 0, "token"))
	assert.Equal(t, s.Get("/server").Field("version").Str, gjson.Get(stdoutOf(t, s, 0, "version", "--json"), "version").Str)
	report := gjson.Parse(stdoutOf(t, s, 0, "doctor", "--json"))
	assert.JSONEq(t, `[true,"yes"]`, report.Get(`agents.#(name=="claude").[available,logged_in]`).Raw)
	assert.True(t, report.Get("server.running").Bool())

	s.Stop()
	delete(s.Env, "ANTHROPIC_API_KEY")
	assert.Regexp(t, `(?s)claude +\d\S+ +no\ncodex +no +Install.*no server is running`, stdoutOf(t, s, 1, "doctor"))
}

func TestCommandsFindAServerWithItsOwnCertificateAndBasePath(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	both := filepath.Join(s.Dir, "both.pem")
	testkit.WriteFile(t, both, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))

	server := startCommand(t, s, "", "serve", "--listen", "127.0.0.1:0", "--base-path", "/x/y", "--tls-cert", both, "--tls-key", both)
	testkit.WaitForFile(t, filepath.Join(s.DataDir, "server.json"))
	assert.Contains(t, stdoutOf(t, s, 0, "run", "--agent", "demo", "hello"), "no model")
	require.NoError(t, server.Process.Signal(os.Interrupt))
	server.expect(t, 0)
}
