package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// The oldest record has a form of its own: a database, and what its server said of it.
func TestTheFirstDatabaseOpensWhole(t *testing.T) {
	t.Parallel()
	const release = "testdata/first"
	var was struct {
		Replies map[string]any // by path
		Cut     string         // a session that was cut, with a message held
		Blob    event.Blob
	}
	require.NoError(t, json.Unmarshal(gunzip(t, filepath.Join(release, "memories.json.gz")), &was))
	s := testkit.NewServer(t)
	testkit.WriteFile(t, filepath.Join(s.DataDir, "belay.db"), string(gunzip(t, filepath.Join(release, "belay.db.gz"))))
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

func gunzip(t *testing.T, path string) []byte {
	zipped, err := os.ReadFile(path)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	require.NoError(t, err)
	data, err := io.ReadAll(reader)
	require.NoError(t, err)
	return data
}
