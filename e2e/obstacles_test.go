package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// installScript puts a shell script on PATH. It returns a function that gives the arguments of each of its starts, one to a line.
func installScript(t *testing.T, s *testkit.Server, name, script string) (starts func() string) {
	t.Helper()
	log := filepath.Join(s.Dir, name+"-starts")
	testkit.WriteFile(t, log, "")
	testkit.WriteScript(t, filepath.Join(s.Bin, name), `echo "$1" >> `+log+"\n"+script)
	return func() string { return testkit.ReadFile(t, log) }
}

func TestAnAgentThatIsTooOldIsSentNothing(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	starts := installScript(t, s, "claude", "echo '2.1.87 (Claude Code)'")
	s.Start()

	turn := s.Ask(s.NewBlock(testkit.JSON{"agent": "claude"}), "hello")
	run := finishRun(s, "hello", testkit.JSON{"agent": "claude", "retries": 2})
	for _, refusal := range []*event.Error{turn.Error, run.Result.Error} {
		require.NotNil(t, refusal)
		assert.Equal(t, event.CodeAgentTooOld, refusal.Code)
		assert.Contains(t, refusal.Message, "is version 2.1.87, and Belay needs 2.1.88")
	}
	assert.Equal(t, "--version\n", starts())
}

func TestAPromptThatIsTooLongGetsOneAttempt(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	const refusal = `out {"type":"result","subtype":"success","is_error":true,"api_error_status":400,"result":"Prompt is too long"}`

	run := finishRun(s, testkit.Lines(refusal, "exit 1"), testkit.JSON{"retries": 2})
	require.NotNil(t, run.Result.Error)
	assert.Equal(t, event.CodePromptTooLong, run.Result.Error.Code)
	assert.Len(t, s.ScriptedProcesses(t), 1)
}

// The frames are those of Pi and opencode, less the fields that play no part.
func TestAnEmptyAccountOrABadKeyPausesABatchOfAnyAgent(t *testing.T) {
	t.Parallel()
	const (
		noCredit = "Your credit balance is too low to access the Anthropic API."
		pi       = `cat <<'END'
{"type":"session","version":3,"id":"01a2b7aa-3515-75a4-98c3-e78530d178c1"}
{"type":"agent_start"}
{"type":"message_end","message":{"role":"assistant","content":[],"model":"m1","stopReason":"error","errorMessage":"400 {\"error\":{\"message\":\"%s\"}}"}}
{"type":"agent_settled","aborted":false}
END
cat > /dev/null`
		opencode = `read -r call; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}'
read -r call; echo '{"jsonrpc":"2.0","id":2,"result":{"sessionId":"ses_1"}}'
read -r call; echo '{"jsonrpc":"2.0","id":3,"error":{"code":-32603,"message":"Internal error: %s","data":{"errorName":"APIError"}}}'
cat > /dev/null`
	)
	cases := []struct{ name, driver, script, reason string }{
		{"pi-unpaid", "pi", fmt.Sprintf(pi, noCredit), "billing"},
		{"acp-unpaid", "acp", fmt.Sprintf(opencode, noCredit), "billing"},
		{"acp-bad-key", "acp", fmt.Sprintf(opencode, "Incorrect API key provided."), event.CodeNotLoggedIn},
	}
	s, profiles, starts := testkit.NewServer(t), "", map[string]func() string{}
	for _, c := range cases {
		starts[c.name] = installScript(t, s, c.name, c.script)
		profiles += fmt.Sprintf("[agents.%s]\ndriver = %q\ncommand = %[1]q\nargs = ['start']\n", c.name, c.driver)
	}
	s.Configure(profiles)
	s.Start()

	for _, c := range cases {
		b := startBatch(t, s, testkit.JSON{"concurrency": 1, "defaults": testkit.JSON{"agent": c.name, "cwd": s.Work}}, "one", "two", "three")
		paused := s.Get(b.path + "?wait=true").Expect(http.StatusAccepted)
		assert.Equal(t, c.reason, paused.Field("reason.code").Str, c.name)
		assert.Equal(t, []string{"queued", "queued", "queued"}, b.column("status"), c.name)
		assert.Equal(t, "start\n", starts[c.name](), c.name)
	}
}
