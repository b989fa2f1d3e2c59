package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/testkit"
)

func (f *fixture) events() (events testkit.Events) {
	for ev, err := range filestore.Events(f.db.Read, f.id, 0, f.block().LastSeq) {
		require.NoError(f.t, err)
		events = append(events, ev)
	}
	return events
}

func (f *fixture) failureRow(text string) string {
	return strings.Replace(f.row("assistant", text), `"message":{`, `"isApiErrorMessage":true,"message":{"model":"<synthetic>",`, 1)
}

func (f *fixture) listed() []history.CLISession {
	sessions, _, err := f.CLISessions(f.t.Context(), history.SessionQuery{Page: blocks.Page{Limit: 10}})
	require.NoError(f.t, err)
	return sessions
}

func TestAFailureEndsAnImportedTurnUnlessTheCLIWentOn(t *testing.T) {
	f := newFixture(t)
	f.save(f.row("user", "first") + f.failureRow("Overloaded") + f.row("assistant", "one"))
	f.save(f.row("user", "second") + f.failureRow("It broke") + f.row("user", "third") + f.failureRow("Again"))
	f.mirror()

	events := f.events()
	require.Equal(t, []event.Type{"user", "notice", "text", "user", "result", "user", "result"}, events.Types())
	assert.Equal(t, event.Event{
		Seq: 5, Time: events[4].Time, Type: event.TypeResult, Status: event.StatusError, MessageIDs: []string{}, Usage: &event.Usage{},
		Error: &event.Error{Code: event.CodeModelError, Message: "It broke"},
	}, events[4])
	assert.False(t, f.block().Attention)
}

func TestAnImportedFailureIsNotTakenForATurnOfBelaysOwn(t *testing.T) {
	f := newFixture(t)
	before, _ := f.row("user", "first")+f.failureRow("It broke"), f.row("user", "lost")
	f.save(before + f.row("assistant", "two"))
	assert.Equal(t, history.Resumption{Restored: true}, f.reconcile(), "the transcript has nothing that the file lacks")

	f.edit(func(b *blocks.Block) { b.Private.Process = "live" })
	f.save(f.row("user", "in a terminal") + f.failureRow("It broke"))
	f.mirror()
	f.save(f.row("user", "and again"))
	f.mirror()
	assert.Equal(t, []string{"first", "in a terminal", "and again"}, f.events().Texts(event.TypeUser))
}

func TestAShellCommandInATerminalIsImportedAfterBelaysOwnTurn(t *testing.T) {
	f := newFixture(t)
	f.turn("first", "one")
	f.mirror()
	f.crash()
	f.save(f.row("user", "<bash-input>make</bash-input>") + f.row("user", "<bash-stdout>done</bash-stdout>"))
	f.mirror()
	assert.Equal(t, []event.Type{"user", "text", "tool_call", "tool_result"}, f.events().Types())
}

func TestRowsOfAnUnknownKindAreKeptAndNamed(t *testing.T) {
	f := newFixture(t)
	const unknown = `{"type":"hologram","shape":"cube"}`
	f.save(unknown + "\n")
	assert.False(t, f.restore().Restored, "that is no conversation")
	f.save(f.row("user", "hello") + unknown + "\n" + unknown + "\n")
	f.mirror()

	assert.Equal(t, []string{
		"hello", unknown, unknown, "Kept 2 rows of the agent's session file only as raw output, since Belay does not know the kind: hologram.",
	}, f.transcript()[2:])
}

func TestARenamedCodexThreadGoesByItsLatestName(t *testing.T) {
	f, home := newFixture(t), t.TempDir()
	f.agent.Driver, f.agent.Command.Env["CODEX_HOME"] = codex.Driver{}, home
	testkit.WriteFile(t, filepath.Join(home, "sessions/2026/01/02/rollout-2026-01-02T03-04-05-"+f.session+".jsonl"),
		`{"type":"session_meta","payload":{"id":"`+f.session+`","cwd":"/"}}`+"\n"+`{"type":"event_msg","payload":{"type":"user_message","message":"Fix it"}}`+"\n")
	assert.Equal(t, "Fix it", f.listed()[0].Title)

	testkit.WriteFile(t, filepath.Join(home, "session_index.jsonl"),
		fmt.Sprintf(`{"id":%q,"thread_name":"Old"}`+"\n"+`{"id":%[1]q,"thread_name":"Login bug"}`+"\n"+`{"id":"other","thread_name":"Other"}`, f.session))
	assert.Equal(t, "Login bug", f.listed()[0].Title)
	f.mirror()
	assert.Equal(t, "Login bug", f.block().Name)
}

func TestGeminisOneObjectSessionIsListedAndImported(t *testing.T) {
	const messages = `"messages": [
    {"id": "a", "type": "user", "content": "Is a < b?"},
    {"id": "b", "type": "gemini", "content": "Yes."}`
	for name, c := range map[string]struct{ document, more string }{
		"whole":          {"{\n  \"sessionId\": \"ID\",\n  " + messages + "\n  ]\n}", ""},
		"in other order": {"\uFEFF{" + messages + `], "sessionId": "ID"}`, ""},
		"cut short":      {`{"sessionId": "ID",` + messages + `, {"id": "c", "ty`, "Skipped 1 line"},
	} {
		t.Run(name, func(t *testing.T) {
			f, home := newFixture(t), t.TempDir()
			f.agent.Driver, f.agent.Command.Env["GEMINI_CLI_HOME"] = acp.Gemini(), home
			old := filepath.Join(home, ".gemini/tmp", strings.Repeat("a", 64), "chats/session-2025-09-01T10-00-"+f.session[:8]+".json")
			document := strings.Replace(c.document, "ID", f.session, 1)
			testkit.WriteFile(t, old, document)
			assert.Equal(t, "Is a < b?", f.listed()[0].Title)
			assert.True(t, f.listed()[0].CwdMissing)

			f.mirror()
			f.mirror()
			assert.Equal(t, history.Resumption{}, f.reconcile())
			assert.Equal(t, history.Resumption{}, f.reconcile())
			assert.Equal(t, []string{"Is a < b?", "Yes."}, f.transcript()[:2])
			assert.Contains(t, strings.Join(f.transcript()[2:], ""), c.more)
			assert.Len(t, f.events().OfType(event.TypeUser), 1)

			assert.Len(t, f.listed(), 1, "the lines take the place of the object")
			assert.FileExists(t, filepath.Join(home, ".gemini/tmp/project/chats", filepath.Base(old)+"l"))
			after, err := os.ReadFile(old)
			require.NoError(t, err)
			assert.Equal(t, document, string(after))
		})
	}
}
