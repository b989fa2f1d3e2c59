package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func adopt(t *testing.T, s *testkit.Server, write func(*testkit.Transcript)) string {
	t.Helper()
	return s.NewBlock(testkit.JSON{"session_id": s.WriteTranscript(t, write).SessionID})
}

// awaitHits returns the reply to a search once it has so many hits.
func awaitHits(t *testing.T, s *testkit.Server, query string, count int) (reply testkit.Response) {
	t.Helper()
	testkit.WaitFor(t, fmt.Sprint(count, " hits for ", query), func() bool {
		reply = s.Get("/search?q=" + url.QueryEscape(query)).Expect(http.StatusOK)
		return reply.Field("hits.#").Int() == int64(count)
	})
	return reply
}

func TestCLISessionsAreListedNewestFirstAndPaged(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	var want []string
	for i := range 25 {
		session := s.WriteTranscript(t, func(f *testkit.Transcript) {
			if i%5 != 4 {
				f.Prompt(fmt.Sprint("Task #", i))
			}
		})
		at := time.Now().Add(-time.Duration(i) * time.Hour)
		require.NoError(t, os.Chtimes(session.Path, at, at))
		if i%5 != 4 {
			want = append(want, fmt.Sprint("Task #", i))
		}
	}

	var titles []string
	for cursor, more := "", true; more; more = cursor != "" {
		page := s.Get("/cli-sessions?limit=7&cursor=" + cursor).Expect(http.StatusOK)
		for _, title := range page.Field("sessions.#.title").Array() {
			titles = append(titles, title.Str)
		}
		cursor = page.Field("next_cursor").Str
	}
	assert.Equal(t, want, titles)
	assert.Contains(t, s.Get("/cli-sessions?cursor=x").Problem(422).Detail, "cursor")

	for query, want := range map[string]string{"%2323+tASK": `["Task #23"]`, "23+nowhere": `[]`, url.QueryEscape(s.Work): `["Task #0"]`} {
		assert.Equal(t, want, s.Get("/cli-sessions?limit=1&q="+query).Field("sessions.#.title").Raw, query)
	}
	assert.Equal(t, `[false]`, s.Get("/cli-sessions?limit=1").Field("sessions.#.cwd_missing").Raw)
}

func TestAdoptingBringsTheWholeHistoryToOneBlock(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	session := s.WriteTranscript(t, func(f *testkit.Transcript) {
		fmt.Fprintln(f, `{"type":"queue-operation","content":"List the files."}`)
		f.Prompt("List the files.")
		fmt.Fprintln(f, `{"type":"assistant","message":{"content":[{"type":"te`)
		f.Command("ls", "retry.go")
		f.Answer("One file.")
		fmt.Fprint(f, `{"type":"user","mess`)
	})

	replies := make([]testkit.Response, 4)
	var adoptions sync.WaitGroup
	for i := range replies {
		request := s.NewRequest(http.MethodPost, "/blocks", testkit.JSON{"session_id": session.SessionID})
		adoptions.Go(func() { replies[i], _ = s.Try(request) })
	}
	adoptions.Wait()
	require.Equal(t, int64(1), s.Get("/blocks").Field("blocks.#").Int())
	b := s.Block(s.Get("/cli-sessions").Field("sessions.0.block_id").Str)
	refused := 0
	for _, reply := range replies {
		if reply.Status != http.StatusCreated {
			assert.Contains(t, reply.Problem(http.StatusConflict).Detail, b.ID)
			refused++
		}
	}
	assert.Equal(t, 3, refused)

	assert.Equal(t, []string{"List the files.", s.Work}, []string{b.Name, b.Cwd})
	s.Restart()
	s.Post("/blocks/"+b.ID+"/sync", nil).Expect(http.StatusOK)
	events := s.Events(b.ID)
	assert.Equal(t, []event.Type{"user", "tool_call", "tool_result", "text", "notice"}, events.Types())
	assert.Equal(t, 2026, events[0].Time.Year())
	assert.Contains(t, events[4].Text.String(), "Skipped 2 lines")
	assert.Empty(t, s.ScriptedProcesses(t))
}

func TestSearchCatchesUpAfterACrash(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	other := s.NewBlock(nil)
	s.Ask(other, "say an earlier word")
	id := s.NewBlock(testkit.JSON{"name": "burst"})
	s.Ask(id, testkit.Lines("flood 3000 500", "say see src/retry.go"))
	s.Kill9()
	s.Start()

	reply := awaitHits(t, s, "retry.go", 2)
	assert.JSONEq(t, fmt.Sprintf(`{"block_id":%q,"block_name":"burst","seq":3002,"type":"text","snippet":"see src/retry.go"}`, id), reply.Field("hits.0").Raw)
	page := s.Get("/search?q=retry.go&limit=1")
	assert.Equal(t, "user", s.Get("/search?q=retry.go&cursor="+page.Field("next_cursor").Str).Field("hits.0.type").Str)
	assert.Equal(t, "[]", s.Get("/search?q=retry.go&block_id="+other).Field("hits").Raw)
	s.Get("/search?q=retry.go&block_id=nothing").Problem(http.StatusNotFound)
	for _, query := range []string{"", `"`, "AND (", "a NEAR/x b*", "'; DROP TABLE words; --", "\x00\xff", strings.Repeat("word ", 5000)} {
		s.Get("/search?q=" + url.QueryEscape(query)).Expect(http.StatusOK)
	}
}

func TestExportsAreWholeAndInert(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	const hostile = "[click](javascript:alert(1)) <img src=x onerror=alert(1)> ![](https://example.com/pixel.png)"
	output := strings.Repeat("line\n", 100_000) + "```\n" + hostile
	id := adopt(t, s, func(f *testkit.Transcript) {
		f.Prompt(hostile)
		f.Command("cat notes", output)
		f.Answer("**Done.** " + hostile)
	})

	var exported testkit.Events
	for line := range strings.Lines(string(s.Get("/blocks/" + id + "/export?format=jsonl").Expect(http.StatusOK).Body)) {
		exported = append(exported, event.Event{})
		require.NoError(t, json.Unmarshal([]byte(line), &exported[len(exported)-1]))
	}
	stored := s.Events(id)
	require.NotNil(t, stored[2].Blob)
	stored[2].Blob, stored[2].Output = nil, event.JSON(output)
	assert.True(t, assert.ObjectsAreEqual(stored, exported), "the export is the log, with its large fields whole")

	markdown := string(s.Get("/blocks/" + id + "/export?format=markdown").Expect(http.StatusOK).Body)
	before, after, found := strings.Cut(markdown, "````\n"+output+"\n````")
	require.True(t, found)
	for _, live := range []string{"[click]", "<img", "!["} {
		assert.NotContains(t, before+after, live)
	}
	assert.Contains(t, after, "**Done.**")
	assert.Contains(t, s.Get("/blocks/"+id+"/export?format=pdf").Problem(422).Detail, "format")
}

func TestArchiveHidesABlockAndKeepsEverything(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	s.Ask(id, "say marzipan")
	s.Control(id, "stop")
	events := s.Events(id)
	s.Patch("/blocks/"+id, testkit.JSON{"archived": true}).Expect(http.StatusOK)

	assert.Zero(t, s.Get("/blocks").Field("blocks.#").Int())
	assert.Equal(t, id, s.Get("/blocks?archived=true").Field("blocks.0.id").Str)
	assert.Equal(t, events, s.Events(id))
	awaitHits(t, s, "marzipan", 2)
	s.Patch("/blocks/"+id, testkit.JSON{"archived": false}).Expect(http.StatusOK)
	assert.Contains(t, s.Ask(id, "recall").Text, "marzipan")
}

func TestDeleteFreesTheSpaceAndLeavesAForkWhole(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	output := strings.Repeat("hay ", 300_000) + "needle"
	id := adopt(t, s, func(f *testkit.Transcript) {
		f.Prompt("Read it all.")
		f.Command("cat big", output)
		for i := range 2000 {
			f.Answer(fmt.Sprint("answer ", i, strings.Repeat(" more", 100)))
		}
		f.Answer("finis")
	})
	fork := s.Post("/blocks/"+id+"/fork", nil).Block()
	awaitHits(t, s, "finis", 2)
	require.Greater(t, s.StoredBytes(), int64(10<<20))

	s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
	assert.Equal(t, fork.ID, awaitHits(t, s, "needle", 1).Field("hits.0.block_id").Str)
	blob := strings.TrimPrefix(s.Events(fork.ID)[2].Blob.URL, "/api/v1")
	assert.Len(t, s.Get(blob).Body, len(output))

	s.Delete("/blocks/" + fork.ID).Expect(http.StatusNoContent)
	s.Get(blob).Problem(http.StatusNotFound)
	testkit.WaitFor(t, "the space to be freed", func() bool { return s.StoredBytes() < 1<<20 })
}

func TestABackupOfABusyServerIsRestored(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id, busy := s.NewBlock(nil), s.NewBlock(nil)
	s.Ask(id, "say marzipan")
	s.Control(id, "stop")
	s.Send(busy, "count 1000")
	s.WaitEvent(busy, event.TypeUser, "count")
	backup := s.Get("/backup").Expect(http.StatusOK).Body

	s.Control(busy, "stop")
	s.Ask(id, "say afterwards")
	awaitHits(t, s, "afterwards", 2)
	s.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(s.Home, ".local")))
	old, _ := filepath.Glob(filepath.Join(s.DataDir, "belay.db*"))
	assert.Len(t, old, 1, "no working copy is left")
	testkit.WriteFile(t, filepath.Join(s.DataDir, "belay.db"), string(backup))
	s.Start()

	assert.True(t, s.Block(busy).Interrupted())
	assert.Contains(t, s.Ask(id, "recall").Text, "marzipan")
	assertDividers(t, s, id, event.DividerResumed)
	awaitHits(t, s, "recall", 1)
	awaitHits(t, s, "afterwards", 0)
}
