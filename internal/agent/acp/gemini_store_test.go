package acp_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

const sessionFixture = "testdata/gemini-session.jsonl"

func TestGeminiImportsEachMessageOnce(t *testing.T) {
	importer := acp.Gemini().Store().NewImporter()
	var log agenttest.Recorder
	for _, line := range agenttest.Fixture(t, sessionFixture) {
		log.Events = append(log.Events, importer.Line(line)...)
	}
	var types []string
	for _, ev := range log.Events {
		types = append(types, string(ev.Type))
		assert.False(t, ev.Time.IsZero())
	}
	assert.Equal(t, "user thinking text user text tool_call tool_result tool_call tool_result text user tool_call tool_result text user",
		strings.Join(types, " "))
	assert.Equal(t, []event.Edit{{Path: "a.txt", New: "hello"}}, log.OfType(event.TypeToolCall)[1].Edits)
	assert.True(t, log.OfType(event.TypeToolResult)[2].IsError)

	typed := importer.Line(`{"id":"x","type":"user","content":[{"text":"<client_instructions>\nBe brief."},{"text":"\u2060/tmp is full"}]}`)
	assert.Equal(t, "/tmp is full", typed[0].Text.String())
}

func TestGeminiFilesAreFoundAndPlaced(t *testing.T) {
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
	require.NoError(t, err)
	ctx, store, session := t.Context(), acp.Gemini().Store(), agent.SessionRef{ID: recordedID, Cwd: project}
	root := store.Root(func(string) string { return "" }, t.TempDir())

	found, err := store.Locate(ctx, host, root, session)
	require.NoError(t, err)
	assert.Empty(t, found)

	const was = "project/chats/session-2026-01-01T10-00-2a02277d.jsonl"
	content, err := os.ReadFile(sessionFixture)
	require.NoError(t, err)
	lines := agenttest.Fixture(t, sessionFixture)
	testkit.WriteFile(t, filepath.Join(root, was), string(content))
	testkit.WriteFile(t, filepath.Join(root, "project/chats/session-2026-01-02T10-00-2a02277d.jsonl"), lines[0]+"\n"+lines[1]+"\n")
	testkit.WriteFile(t, filepath.Join(root, "project/.project_root"), project)
	testkit.WriteFile(t, filepath.Join(root, "../projects.json"), `{"projects":{"/old/project":"project-1"}}`)

	found, err = store.Locate(ctx, host, root, session)
	require.NoError(t, err)
	require.Len(t, found, 1)
	assert.Equal(t, filepath.Join(root, was), found[0].Path)

	all, err := store.Scan(ctx, host, root)
	require.NoError(t, err)
	require.Len(t, all, 2)
	slices.SortFunc(all, func(a, b proc.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	summary, ok, err := store.Describe(ctx, host, all[0])
	require.NoError(t, err)
	assert.True(t, ok)
	assert.Equal(t, agent.SessionSummary{SessionID: recordedID, Cwd: project, Title: "[[think Let me see. ;; say Hello there]]", UpdatedAt: all[0].ModTime}, summary)
	_, ok, err = store.Describe(ctx, host, all[1])
	require.NoError(t, err)
	assert.False(t, ok, "a stub holds no conversation")

	fork := agent.SessionRef{ID: "ffffffff-0000-4000-8000-000000000000"}
	for cwd, folder := range map[string]string{project: "project", "/old/project": "project-1", "/new/project": "project-2", "/x/_A.b c": "a-b-c", "/x/日本": "project-2"} {
		fork.Cwd = cwd
		placed, err := store.Place(ctx, host, root, was, session, fork)
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(root, folder, "chats/session-2026-01-01T10-00-ffffffff.jsonl"), placed, cwd)
	}
	assert.Contains(t, store.Rekey(lines[0], session, fork), fork.ID)
	said := `{"id":"m","toolCalls":[{"args":{"sessionId":"` + recordedID + `"}}]}`
	assert.Equal(t, said, store.Rekey(said, session, fork))
}
