package claude

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func localHost(t *testing.T) *proc.Local {
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	return host
}

func TestTheStoreReadsWhatTheRealCLIWrites(t *testing.T) {
	box, files := testkit.NewSandbox(t), localHost(t)
	cwd := box.Mkdir(t, "_a.b c/é😀/"+strings.Repeat("long", 55))
	prompt := mockmodel.Script("think Hmm.", `call Agent {"description":"d","prompt":"look","run_in_background":false}`, "say Done.")
	cli := box.Exec(t, box.UseClaude(t, mockmodel.Start(t).URL), "-p", "--session-id", sessionID)
	cli.Dir, cli.Stdin = cwd, strings.NewReader(prompt)
	output, err := cli.CombinedOutput()
	require.NoError(t, err, "%s", output)

	root, ref := store{}.Root(func(string) string { return "" }, box.Home), agent.SessionRef{ID: sessionID, Cwd: cwd}
	found, err := store{}.Locate(t.Context(), files, root, agent.SessionRef{ID: sessionID, Cwd: "/elsewhere"})
	require.NoError(t, err)
	require.Len(t, found, 2, "its own file, and its subagent's")
	for _, file := range found {
		place, err := store{}.Place(t.Context(), files, root, strings.TrimPrefix(file.Path, root+"/"), ref, ref)
		require.NoError(t, err)
		assert.Equal(t, file.Path, place)
	}

	scanned, err := store{}.Scan(t.Context(), files, root)
	require.NoError(t, err)
	require.Equal(t, found[:1], scanned)
	summary, ok, err := store{}.Describe(t.Context(), files, found[0])
	require.NoError(t, err)
	assert.True(t, ok)
	assert.Equal(t, agent.SessionSummary{SessionID: sessionID, Cwd: cwd, Title: prompt, UpdatedAt: found[0].ModTime}, summary)

	data, err := files.ReadAt(t.Context(), found[0].Path, 0, int(found[0].Size))
	require.NoError(t, err)
	for _, unknown := range imported(string(data)).OfType(event.TypeRaw) {
		t.Errorf("the pinned CLI writes a row of a kind that the importer does not know: %.400s", unknown.Text)
	}
	assert.Equal(t, []event.Type{event.TypeUser, event.TypeThinking, event.TypeToolCall, event.TypeToolResult, event.TypeText},
		imported(string(data)+string(data)).Types())
}

func imported(file string) (events testkit.Events) {
	importer := store{}.NewImporter()
	for line := range strings.Lines(file) {
		events = append(events, importer.Line(line)...)
	}
	return events
}

func TestDescribe(t *testing.T) {
	const prompt = `{"type":"user","message":{"content":"Fix  the\nlogin"},"cwd":"/project"}` + "\n"
	files := localHost(t)
	for content, title := range map[string]string{
		`{"type":"queue-operation","content":"never saved"}` + "\n":              "",
		`{"type":"mode","pad":"` + strings.Repeat("x", 2<<20) + "\"}\n" + prompt: "Fix the login",
		prompt + `{"type":"custom-title","customTitle":"Named"}` + "\n":          "Named",
	} {
		path := filepath.Join(t.TempDir(), sessionID+extension)
		testkit.WriteFile(t, path, content)
		summary, ok, err := store{}.Describe(t.Context(), files, proc.FileInfo{Path: path, Size: int64(len(content))})
		require.NoError(t, err)
		assert.Equal(t, title != "", ok)
		assert.Equal(t, title, summary.Title)
	}
}

func TestRekeyLeavesWhatWasSaidAlone(t *testing.T) {
	const row = `{"message":{"text":"\"sessionId\":\"old\"","input":{"cwd":"/a"}},"cwd":`
	assert.Equal(t, row+`"/b","sessionId":"new"}`,
		store{}.Rekey(row+`"/a","sessionId":"old"}`, agent.SessionRef{ID: "old", Cwd: "/a"}, agent.SessionRef{ID: "new", Cwd: "/b"}))
}
