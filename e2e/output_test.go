package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestLongLinesAreKeptWholeUpToTheLimitAndTheResultIsStillRead(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	for _, size := range []int{65 << 10, 1_300_000, 70_000_000} {
		assert.Equal(t, event.StatusOK, s.Ask(id, fmt.Sprint("big ", size)).Status, size)
	}

	events := s.Events(id)
	texts := events.OfType(event.TypeText)
	require.Len(t, texts, 2)
	assert.Len(t, texts[0].Text.String(), 65<<10)
	require.NotNil(t, texts[1].Blob)
	assert.Equal(t, 1_300_000, texts[1].Blob.Bytes)
	assert.Len(t, s.Get(strings.TrimPrefix(texts[1].Blob.URL, "/api/v1")).Expect(http.StatusOK).Body, 1_300_000)
	require.Len(t, events.OfType(event.TypeNotice), 1)
	assert.Contains(t, events.Texts(event.TypeNotice)[0], "70000")

	tooLong := s.Ask(id, testkit.Lines(`bytes "{\"total_cost_usd\":1,\"subtype\":\"success\",\"result\":\""`, "junk 70000000", `out ","type":"result"}`, "no-result"))
	assert.Equal(t, event.CodeOutputLost, tooLong.Error.Code)
}

func TestEndlessBytesAndFloodsAreBounded(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	endless := 600 << 20
	if testkit.Racing() { // which is slow, and makes memory meaningless
		endless = 70 << 20
	}
	assert.Equal(t, "read", s.Ask(id, testkit.Lines(fmt.Sprint("junk ", endless), "out", "err-flood 200000", "say read")).Text)
	s.Control(id, "stop")

	events := s.Events(id)
	assert.Less(t, len(events), 5000)
	assert.Contains(t, strings.Join(events.Texts(event.TypeNotice), "\n"), "stderr is not stored")
	var stored int64
	files, _ := filepath.Glob(filepath.Join(s.DataDir, "belay.db*"))
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(t, err)
		stored += info.Size()
	}
	assert.Less(t, stored, int64(16<<20))
	if _, peak := s.RSS(); !testkit.Racing() {
		assert.Less(t, peak, int64(endless/2))
	}
}

func TestWhatIsNoFrameIsKeptAsRawAndParsingGoesOn(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	tab := s.Dial("block_id=" + id)
	strays := []string{
		"A newer version is available.", "", `{"type":"from_the_future"}`, `["type","result"]`, `"result"`,
		`{"type":"result","subtype":"success","result":"torn`, `{"type":"result","subtype":"success"} and more`,
		`{"type":"assistant","message":"of another shape"}`, strings.Repeat("[", 200_000),
	}
	var script []string
	for _, line := range strays {
		script = append(script, "out "+line)
	}
	script = append(script, `bytes "\xff\x00 bytes\n"`,
		`bytes "{\"type\":\"assistant\",\"message\":{\"content\":[{\"type\":\"text\",\"text\":\"caf\xc3"`, `bytes "\xa9 \xff\"}]}}\r\n"`, "say end")
	assert.Equal(t, "end", s.Ask(id, testkit.Lines(script...)).Text)

	tab.UntilEvent(event.TypeResult)
	assert.Equal(t, append(strays, "\uFFFD\x00 bytes"), tab.Events.Texts(event.TypeRaw))
	assert.Equal(t, []string{"café \uFFFD", "end"}, tab.Events.Texts(event.TypeText))
	assert.True(t, utf8.Valid(s.Get("/blocks/"+id+"/events").Body))
}

func TestStderrIsShownWithoutColoursOrSecrets(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	run := finishRun(s, testkit.Lines("err \x1b[31mERROR\x1b[0m http://127.0.0.1:1/?key=walnut-42 refused hazel-42", "exit 1"), testkit.JSON{
		"mcp_servers": testkit.JSON{"docs": testkit.JSON{
			"url": "http://127.0.0.1:1/?key=walnut-42", "headers": testkit.JSON{"Authorization": "Bearer hazel-42"},
		}},
	})
	const shown = "ERROR [a setting of docs] refused [a setting of docs]"
	assert.Equal(t, []string{shown}, s.Events(run.ID).Texts(event.TypeStderr))
	assert.Contains(t, run.Result.Error.Message, shown)

	for why, servers := range map[string]string{"Belay's own": `{"belay":{"command":"true"}}`, "must begin with http": `{"docs":{"url":"127.0.0.1:1"}}`} {
		assert.Contains(t, s.Post("/runs", runRequest(s, "x", testkit.JSON{"mcp_servers": json.RawMessage(servers)})).Problem(422).Detail, why)
	}
}

func TestBrokenOutputNeverPassesForSuccess(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	state := `out {"type":"system","subtype":"session_state_changed","state":"idle"}`
	for code, scripts := range map[string][][]string{
		event.CodeCrashed: {
			{"say All done!", "exit 0"},
			{`bytes "{\"type\":\"result\",\"subtype\":\"success\",\"result\":\"do"`, "exit 0"},
		},
		event.CodeModelError: {
			{`out {"type":"result"}`, "no-result"},
			{`out {"type":"result","subtype":"success","is_error":true,"result":"API Error: 500"}`, "no-result"},
		},
		event.CodeOutputLost: {{`out {"type":"result","subtype":"succ`, state, "no-result"}},
	} {
		for _, script := range scripts {
			result := s.Ask(s.NewBlock(nil), testkit.Lines(script...))
			require.Equal(t, event.StatusError, result.Status, script)
			assert.Equal(t, code, result.Error.Code, script)
		}
	}
}
