package agent_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/claude"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/event"
)

// importCase is the rows of a file, and its events as outline gives them.
type importCase struct{ rows, want []string }

func checkImports(t *testing.T, driver agent.Driver, cases map[string]importCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var got []string
			importer := driver.Store().NewImporter()
			for _, row := range c.rows {
				require.True(t, json.Valid([]byte(row)), row)
				for _, ev := range importer.Line(row) {
					got = append(got, outline(ev))
				}
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func outline(ev event.Event) string {
	parts := []string{string(ev.Type), ev.From, ev.CallID, ev.Name, string(ev.Input), string(ev.Output), string(ev.Outcome)}
	if ev.Type != event.TypeRaw {
		parts = append(parts, ev.Text.String())
	}
	if ev.Error != nil {
		parts = append(parts, ev.Error.Code, ev.Error.Message)
	}
	for _, edit := range ev.Edits {
		parts = append(parts, fmt.Sprintf("%s=%q", edit.Path, edit.New+edit.Diff))
	}
	for _, attached := range ev.Attachments {
		parts = append(parts, attached.MediaType)
	}
	if ev.Partial {
		parts = append(parts, "(partial)")
	}
	if ev.IsError {
		parts = append(parts, "(failed)")
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

const cancelledTurn = "result cancelled The turn was cancelled."

func claudeUser(texts ...string) string {
	var blocks []string
	for _, text := range texts {
		blocks = append(blocks, fmt.Sprintf(`{"type":"text","text":%s}`, event.JSON(text)))
	}
	return `{"type":"user","message":{"content":[` + strings.Join(blocks, ",") + `]},"cwd":"/project"}`
}

func claudeReply(model, text string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"model":%q,"content":[{"type":"text","text":%q}]}}`, model, text)
}

func TestClaudeRowsAreImported(t *testing.T) {
	checkImports(t, claude.Driver{}, map[string]importCase{
		"the CLI's own notes": {[]string{
			`{"type":"user","isMeta":true,"message":{"content":"A caveat"}}`,
			claudeUser("<command-name>/compact</command-name>\n<command-args>briefly</command-args>"),
			`{"type":"system","subtype":"compact_boundary"}`,
			`{"type":"user","isCompactSummary":true,"message":{"content":"A summary"}}`,
			claudeUser("<local-command-stdout>\x1b[2mCompacted\x1b[22m</local-command-stdout>"),
			claudeReply("<synthetic>", "No response requested."),
			`{"type":"user","isSidechain":true,"message":{"content":"A subagent's task"}}`,
			`{"type":"attachment","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"A steer"}}`,
			`{"type":"attachment","attachment":{"type":"skill_listing","content":"For the model"}}`,
			`{"type":"system","subtype":"local_command","content":"<command-name>/usage</command-name>"}`,
			claudeUser("<task-notification>\n<summary>Build done</summary>\n</task-notification>"),
			claudeUser(`<teammate-message teammate_id="tester" color="red">All green</teammate-message>`),
		}, []string{
			"user /compact briefly", "divider compacted", "notice Compacted", "user A steer", "user /usage", "notice Build done", "user tester All green",
		}},
		"a shell command": {[]string{
			`{"type":"user","uuid":"a","message":{"content":"<bash-input>make check</bash-input>"}}`,
			`{"type":"user","uuid":"b","message":{"content":"<bash-stdout>1 &lt; 2</bash-stdout><bash-stderr>slow</bash-stderr>"}}`,
		}, []string{`tool_call typed-a Bash {"command":"make check"}`, `tool_result typed-a "1 < 2\nslow"`}},
		"an editor's context": {[]string{
			claudeUser("<ide_opened_file>The user opened a.go</ide_opened_file>", "Fix it", "<system-reminder>Be good</system-reminder>"),
			claudeUser("<ide_selection>x</ide_selection>\n<ide_opened_file>y</ide_opened_file>\nAnd this\n<system-reminder>z</system-reminder>"),
			claudeUser("<div>Why is <ide_selection>this</ide_selection> here?</div>"),
		}, []string{"user Fix it", "user And this", "user <div>Why is <ide_selection>this</ide_selection> here?</div>"}},
		"a document": {[]string{
			`{"type":"user","message":{"content":[{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERg=="}},{"type":"text","text":"Read"}]}}`,
		}, []string{"user Read application/pdf"}},
		"a cut answer and a failure": {[]string{
			claudeReply("<synthetic>", "One, two"), claudeUser("[Request interrupted by user]"),
			`{"type":"assistant","isApiErrorMessage":true,"message":{"model":"<synthetic>","content":[{"type":"text","text":"API Error: 429"}]}}`,
		}, []string{"text One, two (partial)", cancelledTurn, "result rate_limited API Error: 429"}},
		"unknown kinds": {[]string{
			`{"type":"hologram"}`, `{"type":"system","subtype":"hologram"}`, `{"type":"assistant","message":{"content":[{"type":"hologram"}]}}`,
			`{"type":"user","message":{"content":[{"type":"hologram"}]}}`, `{"type":"file-history-snapshot"}`,
		}, []string{"raw hologram", "raw system/hologram", "raw assistant/hologram", "raw user/hologram"}},
	})
}

func codexItem(payload string) string {
	return `{"timestamp":"T","type":"response_item","payload":` + payload + `}`
}

func codexEvent(payload string) string { return `{"type":"event_msg","payload":` + payload + `}` }

func codexMessage(role, text string) string {
	return fmt.Sprintf(`{"type":"message","role":%q,"content":[{"text":%q}]}`, role, text)
}

func codexPrompt(text string) string {
	return codexEvent(fmt.Sprintf(`{"type":"user_message","message":%q}`, text))
}

func TestCodexRowsAreImported(t *testing.T) {
	const header = `{"type":"session_meta","payload":{}}`
	const patch = `"*** Begin Patch\n*** Add File: a\n+x\n++y\n*** Update File: b\n@@\n-1\n+2\n*** End Patch\n"`
	checkImports(t, codex.Driver{}, map[string]importCase{
		"each thing once": {[]string{
			header, codexItem(codexMessage("user", "<environment_context>")), codexItem(codexMessage("user", "question")), codexPrompt("question"),
			codexEvent(`{"type":"agent_message","message":"answer"}`), codexItem(codexMessage("user", "Warning: a note to the model")),
			codexItem(codexMessage("assistant", "<proposed_plan>\nanswer\n</proposed_plan>")),
		}, []string{"user question", "text answer"}},
		"prompts without events": {[]string{
			header, codexItem(codexMessage("user", "question")), codexItem(codexMessage("assistant", "answer")),
		}, []string{"user question", "text answer"}},
		"the oldest format": {[]string{
			`{"id":"x","timestamp":"2025-06-01T00:00:00Z"}`, `{"record_type":"state"}`, codexMessage("user", "<user_instructions>\nBe brief"),
			codexMessage("user", "question"),
			`{"type":"function_call","name":"shell","call_id":"c","arguments":"{\"command\":[\"bash\",\"-lc\",\"ls x\"]}"}`,
			`{"type":"function_call_output","call_id":"c","output":"{\"output\":\"no x\",\"metadata\":{\"exit_code\":2}}"}`,
		}, []string{"user question", `tool_call c shell {"command":"ls x"}`, `tool_result c "no x" (failed)`}},
		"an editor's context": {[]string{
			codexPrompt("# Context from my IDE setup:\n\n## Active file: a.go\n\n## My request for Codex:\nFix it\n"),
		}, []string{"user Fix it"}},
		"a shell command": {[]string{
			codexItem(codexMessage("user", "<user_shell_command>\n<command>\nmake\n</command>\n<result>\nExit code: 2\nDuration: 1 seconds\nOutput:\nno rule\n</result>\n</user_shell_command>")),
		}, []string{`tool_call typed-T shell {"command":"make"}`, `tool_result typed-T "no rule" (failed)`}},
		"a search": {[]string{
			codexItem(`{"type":"web_search_call","status":"completed","action":{"query":"go"}}`),
		}, []string{`tool_call T web_search {"query":"go"}`, `tool_result T "{\"query\":\"go\"}"`}},
		"a patch": {[]string{
			codexItem(`{"type":"custom_tool_call","call_id":"c","name":"apply_patch","input":` + patch + `}`),
		}, []string{`tool_call c apply_patch {"input":` + patch + `,"path":"a, b"} a="x\n+y\n" b="@@\n-1\n+2\n"`}},
		"a cut turn and a failure": {[]string{
			codexItem(codexMessage("user", "<turn_aborted>\nInterrupted")), codexEvent(`{"type":"turn_aborted"}`),
			codexEvent(`{"type":"error","message":"It broke"}`), codexEvent(`{"type":"task_complete","error":{"message":"It broke"}}`),
		}, []string{cancelledTurn, "result model_error It broke"}},
		"unknown kinds": {[]string{
			`{"type":"hologram","payload":{}}`, codexEvent(`{"type":"hologram"}`), codexItem(`{"type":"hologram_call"}`), codexEvent(`{"type":"token_count"}`),
			codexItem(codexMessage("hologram", "hello")), codexItem(codexMessage("developer", "Be brief")),
		}, []string{"raw hologram", "raw event_msg/hologram", "raw hologram_call", "raw message/hologram"}},
		"the oldest format, from its middle": {[]string{codexMessage("user", "question")}, []string{"user question"}},
	})
}

func piUser(text string) string {
	return fmt.Sprintf(`{"type":"message","message":{"role":"user","content":%q}}`, text)
}

func TestPiRowsAreImported(t *testing.T) {
	checkImports(t, pi.Driver{}, map[string]importCase{
		"what Pi writes out": {[]string{
			piUser("<skill name=\"triage\" location=\"/s\">\nSteps\n</skill>\n\nthe orders"), piUser("<file name=\"/a.go\">\ncode\n</file>\nFix it"),
		}, []string{"user /skill:triage the orders", "user @/a.go Fix it"}},
		"a shell command": {[]string{
			`{"type":"message","id":"a","message":{"role":"bashExecution","command":"make","output":"no rule","exitCode":2}}`,
		}, []string{`tool_call typed-a bash {"command":"make"}`, `tool_result typed-a "no rule" (failed)`}},
		"a cut answer and a failure": {[]string{
			`{"type":"message","message":{"role":"assistant","stopReason":"aborted","content":[{"type":"text","text":"One"},{"type":"toolCall"}]}}`,
			`{"type":"message","message":{"role":"assistant","stopReason":"error","errorMessage":"It broke","content":[]}}`,
		}, []string{"text One (partial)", cancelledTurn, "result model_error It broke"}},
		"extensions": {[]string{
			`{"type":"custom_message","display":true,"content":"Shown"}`, `{"type":"custom_message","content":"Hidden"}`, `{"type":"custom"}`,
		}, []string{"notice Shown"}},
		"unknown kinds": {[]string{
			`{"type":"hologram"}`, `{"type":"message","message":{"role":"hologram"}}`,
		}, []string{"raw hologram", "raw message/hologram"}},
	})
}

func geminiMessage(id, kind, text string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"content":[{"text":%q}]}`, id, kind, text)
}

func TestGeminiRowsAreImported(t *testing.T) {
	const reopened = `{"$set":{"sessionId":"x"}}`
	turn := func(id string) []string {
		return []string{geminiMessage("u"+id, "user", "again"), `{"id":"g` + id + `","type":"gemini","content":"ok","model":"m"}`}
	}
	rewritten := func(summary string) []string {
		return []string{
			geminiMessage("c", "user", "<session_context>\nToday"), geminiMessage("s", "user", summary),
			geminiMessage("t", "gemini", "Got it. Thanks for the additional context!"), geminiMessage("u", "user", "again"), geminiMessage("g", "gemini", "ok"),
		}
	}
	between := func(rows ...string) []string { return append(append(turn("1"), rows...), turn("2")...) }
	asList := `{"$set":{"messages":[` + strings.Join(rewritten("In any words"), ",") + `]}}`
	eachOnce := []string{"user again", "text ok", "divider compacted", "user again", "text ok"}

	checkImports(t, acp.Gemini(), map[string]importCase{
		"compressed in one row":       {between(asList), eachOnce},
		"compressed, and then loaded": {between(asList, asList), eachOnce},
		"compressed row by row":       {between(append(rewritten("<state_snapshot>Facts</state_snapshot>"), `{"$patch":{}}`)...), eachOnce},
		"compressed in other words":   {between(append([]string{reopened}, append(rewritten("Facts")[1:], `{"$patch":{}}`, reopened)...)...), eachOnce},
		"what Gemini adds": {[]string{
			geminiMessage("a", "user", "Here is the user's editor context as a JSON object."),
			`{"id":"b","type":"user","content":[{"text":"Fix @a.go"},{"inlineData":{"mimeType":"image/png","data":"AAAA"}},{"text":"\n--- Content from referenced files ---"},{"text":"code"}]}`,
			geminiMessage("c", "gemini", "[The previous response was interrupted before it completed.]"),
		}, []string{"user Fix @a.go image/png"}},
		"a shell command": {[]string{
			geminiMessage("a", "user", "I ran the following shell command:\n```sh\nmake\n```\n\nThis produced the following result:\n```\nno rule\n```"),
		}, []string{`tool_call typed-a run_shell_command {"command":"make"}`, `tool_result typed-a "no rule"`}},
		"a cut turn and a failure": {[]string{
			geminiMessage("a", "info", "Request cancelled."), geminiMessage("b", "error", `[API Error: {"error":{"message":"It broke"}}]`),
			geminiMessage("c", "info", "Model set to m"),
		}, []string{cancelledTurn, "result model_error It broke", "notice Model set to m"}},
		"unknown kinds": {[]string{`{"$hologram":1}`, geminiMessage("a", "hologram", "")}, []string{"raw $hologram", "raw hologram"}},
	})
}
