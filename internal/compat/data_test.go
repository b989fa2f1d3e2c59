package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/api"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

var recordAs = flag.String("record", "", "record this version's data and API as the release with this name")

// memories is what a release said of its own data.
type memories struct {
	Replies map[string]any // by path
	Cut     string         // a session that was cut, with a message held
	Blob    event.Blob
}

func TestEveryReleasesDataOpensWhole(t *testing.T) {
	for _, release := range releases(t) {
		var was memories
		require.NoError(t, json.Unmarshal(unzip(t, filepath.Join(release, "memories.json.gz")), &was))
		s := testkit.NewServer(t)
		testkit.WriteFile(t, filepath.Join(s.DataDir, "belay.db"), string(unzip(t, filepath.Join(release, "belay.db.gz"))))
		s.Start()

		require.NotEmpty(t, was.Replies)
		for path, want := range was.Replies {
			var got any
			s.Get(path).Expect(http.StatusOK).Into(&got)
			assertHolds(t, want, got, release+": "+path)
		}
		assert.Len(t, s.Get(strings.TrimPrefix(was.Blob.URL, "/api/v1")).Body, was.Blob.Bytes)
		testkit.WaitFor(t, "the index", func() bool { return s.Get("/search?q=marmalade").Field("hits.#").Int() > 0 })

		// The agent's own files are not here, so its past can only come from the mirror.
		s.Patch("/blocks/"+was.Cut, testkit.JSON{"cwd": s.Work}).Expect(http.StatusOK)
		s.Post("/blocks/"+was.Cut+"/resume", nil).Expect(http.StatusAccepted)
		assert.Contains(t, s.WaitSettled(was.Cut).Result.Text, "marmalade")
		assert.Contains(t, s.Events(was.Cut).Outcomes(event.TypeDivider), event.DividerResumed)
	}
}

// assertHolds checks that got has everything in want. It may have more fields.
func assertHolds(t *testing.T, want, got any, where string) {
	switch want := want.(type) {
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, value := range want {
			assertHolds(t, value, members[name], where+"."+name)
		}
	case []any:
		if elements, _ := got.([]any); assert.Len(t, elements, len(want), where) {
			for i := range want {
				assertHolds(t, want[i], elements[i], fmt.Sprint(where, "[", i, "]"))
			}
		}
	default:
		assert.Equal(t, want, got, where)
	}
}

// TestRecord writes a record of this version, which is kept only if -record names it.
func TestRecord(t *testing.T) {
	s := testkit.StartServer(t)
	was := useEverything(t, s)
	s.Restart() // which cuts the turn
	was.Replies = map[string]any{}
	paths := []string{"/blocks?archived=any", "/batches", "/usage?group_by=block"}
	ids := s.Get(paths[0]).Field("blocks.#.id").Array()
	for _, batch := range s.Get("/batches").Field("batches.#.id").Array() {
		paths = append(paths, "/batches/"+batch.Str+"/items")
		ids = append(ids, s.Get("/blocks?batch_id="+batch.Str).Field("blocks.#.id").Array()...)
	}
	for _, id := range ids {
		paths = append(paths, "/blocks/"+id.Str+"/events", "/blocks/"+id.Str+"/messages")
	}
	for _, path := range paths {
		was.Replies[path] = json.RawMessage(s.Get(path).Expect(http.StatusOK).Body)
	}
	s.Stop()

	folder := t.TempDir()
	if *recordAs != "" {
		folder = filepath.Join("testdata", *recordAs)
		require.NoDirExists(t, folder)
	}
	database, err := os.ReadFile(filepath.Join(s.DataDir, "belay.db"))
	require.NoError(t, err)
	document, err := api.OpenAPI()
	require.NoError(t, err)
	testkit.WriteFile(t, filepath.Join(folder, "belay.db.gz"), zip(t, database))
	testkit.WriteFile(t, filepath.Join(folder, "memories.json.gz"), zip(t, event.JSON(was)))
	testkit.WriteFile(t, filepath.Join(folder, "openapi.json"), string(event.JSON(json.RawMessage(document))))
}

// useEverything leaves some of each kind of data in a server.
func useEverything(t *testing.T, s *testkit.Server) (was memories) {
	talk := s.NewBlock(testkit.JSON{"meta": testkit.JSON{"ui:colour": "teal"}})
	asked := s.Send(talk, "run echo approved")
	s.Answer(talk, s.WaitRequest(talk).RequestID, "allow_always")
	s.WaitResult(talk, asked)
	s.Post("/blocks/"+talk+"/messages?wait=done", testkit.JSON{
		"text":        "look at this" + strings.Repeat(" large", 50_000),
		"attachments": []testkit.JSON{{"name": "dot.gif", "media_type": "image/gif", "data": []byte("GIF89a")}},
	}).Expect(http.StatusOK)
	was.Blob = *s.WaitEvent(talk, event.TypeUser, "look at this").Blob
	fork := s.Post("/blocks/"+talk+"/fork", nil).Block()
	s.Patch("/blocks/"+fork.ID, testkit.JSON{"archived": true}).Expect(http.StatusOK)

	lead := s.NewBlock(testkit.JSON{"subagents": true})
	s.Send(lead, "delegate say done")
	s.WaitSettled(lead)
	run := testkit.JSON{"agent": "demo", "cwd": s.Work, "prompt": "say once"}
	s.Post("/runs?wait=done", run).Expect(http.StatusOK)
	s.Post("/batches?wait=done", testkit.JSON{"items": []testkit.JSON{run, {"agent": "demo", "key": "bad", "prompt": "fail"}}}).Expect(http.StatusOK)

	was.Cut = s.NewBlock(nil)
	s.Ask(was.Cut, "say marmalade")
	s.Send(was.Cut, testkit.Lines("say working", "hang"))
	s.WaitEvent(was.Cut, event.TypeText, "working")
	require.Equal(t, "queued", s.Post("/blocks/"+was.Cut+"/messages", testkit.JSON{"text": "recall"}).Message().State)
	return was
}

func zip(t *testing.T, data []byte) string {
	var zipped strings.Builder
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return zipped.String()
}

func unzip(t *testing.T, path string) []byte {
	zipped, err := os.ReadFile(path)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	require.NoError(t, err)
	data, err := io.ReadAll(reader)
	require.NoError(t, err)
	return data
}
