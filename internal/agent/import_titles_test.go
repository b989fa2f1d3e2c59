package agent_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/claude"
	"github.com/belay/belay/internal/agent/codex"
	"github.com/belay/belay/internal/agent/pi"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

func TestAConversationHasItsTitleAndDirectory(t *testing.T) {
	const (
		id           = "0b6f3a52-0000-4000-8000-000000000000"
		codexHeader  = `{"type":"session_meta","payload":{"id":"` + id + `","cwd":"/project"}}`
		piHeader     = `{"type":"session","id":"` + id + `","cwd":"/project"}`
		geminiHeader = `{"sessionId":"` + id + `"}`
		triage       = "<command-message>triage</command-message>\n<command-name>/triage</command-name>\n<command-args>the late orders</command-args>"
	)
	data := strings.Repeat("AAAA", 350<<10/3)
	images := func(part string) string { return strings.Repeat(strings.Replace(part, "DATA", data, 1)+",", 3) }
	const notes = "/data/attachments/block/key/notes (old).txt"
	attached := func(text string) string {
		return wire.TextWithPaths(agent.Message{Text: text, Files: []agent.File{{Path: notes, MediaType: "text/plain"}}})
	}
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
	require.NoError(t, err)

	for name, c := range map[string]struct {
		driver agent.Driver
		rows   []string
		title  string
	}{
		"claude, after large images": {claude.Driver{}, []string{
			`{"type":"user","message":{"content":[` + images(`{"type":"image","source":{"data":"DATA"}}`) + `{"type":"text","text":"Look"}]},"cwd":"/project"}`,
		}, "Look"},
		"codex, after large images": {codex.Driver{}, []string{
			codexHeader, codexItem(`{"type":"message","role":"user","content":[` + images(`{"image_url":"data:image/png;base64,DATA"}`) + `{}]}`), codexPrompt("Look"),
		}, "Look"},
		"pi, after large images": {pi.Driver{}, []string{
			piHeader, `{"type":"message","message":{"role":"user","content":[` + images(`{"data":"DATA"}`) + `{"text":"Look"}]}}`,
		}, "Look"},
		"gemini, after large images": {acp.Gemini(), []string{
			geminiHeader, `{"id":"a","type":"user","content":[` + images(`{"inlineData":{"data":"DATA"}}`) + `{"text":"Look"}]}`,
		}, "Look"},
		"claude, with a file":        {claude.Driver{}, []string{claudeUser("Attached files:\n"+notes, "Fix it")}, "Fix it"},
		"claude, with only a file":   {claude.Driver{}, []string{claudeUser("Attached files:\n" + notes)}, "notes (old).txt"},
		"codex, with a file":         {codex.Driver{}, []string{codexHeader, codexPrompt(attached("Fix it"))}, "Fix it"},
		"pi, with only a file":       {pi.Driver{}, []string{piHeader, piUser(attached(""))}, "notes (old).txt"},
		"gemini, with a file":        {acp.Gemini(), []string{geminiHeader, geminiMessage("a", "user", attached("Fix it"))}, "Fix it"},
		"a command alone":            {claude.Driver{}, []string{claudeUser(triage)}, "/triage the late orders"},
		"a command that is answered": {claude.Driver{}, []string{claudeUser(triage), claudeReply("m", "All?"), claudeUser("yes")}, "/triage the late orders"},
		"a command before the work":  {claude.Driver{}, []string{claudeUser("<command-name>/clear</command-name>"), claudeUser("Fix it")}, "Fix it"},
		"a shell command alone":      {claude.Driver{}, []string{claudeUser("<bash-input>make</bash-input>")}, "!make"},
		"an editor's context":        {claude.Driver{}, []string{claudeUser("<ide_opened_file>a.go</ide_opened_file>", "Fix it")}, "Fix it"},
		"a byte-order mark":          {pi.Driver{}, []string{"\uFEFF" + piHeader, piUser("Fix it")}, "Fix it"},
		"pi, named later": {pi.Driver{}, []string{
			piHeader, piUser("Fix it"), `{"type":"session_info","name":"Named"}`, piUser(data),
		}, "Named"},
		"gemini, with a summary": {acp.Gemini(), []string{geminiHeader, geminiMessage("a", "user", "Fix it"), `{"$set":{"summary":"Named"}}`}, "Named"},
		"codex, in its oldest format": {codex.Driver{}, []string{
			`{"id":"` + id + `"}`, codexMessage("user", "<environment_context>\n<cwd>/project</cwd>"), codexMessage("user", "Fix it"),
		}, "Fix it"},
	} {
		t.Run(name, func(t *testing.T) {
			project, content := t.TempDir(), strings.Join(c.rows, "\n")
			file := proc.FileInfo{Path: filepath.Join(project, "chats", id+".jsonl"), Size: int64(len(content))}
			testkit.WriteFile(t, file.Path, content)
			testkit.WriteFile(t, filepath.Join(project, ".project_root"), "/project")

			summary, ok, err := c.driver.Store().Describe(t.Context(), host, file)
			require.NoError(t, err)
			assert.True(t, ok)
			assert.Equal(t, agent.SessionSummary{SessionID: id, Cwd: "/project", Title: c.title}, summary)
		})
	}
}
