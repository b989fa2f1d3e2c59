package e2e

import (
	"crypto/rand"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

func TestWhateverIsDeletedGivesItsSpaceBack(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	testkit.WriteFile(t, filepath.Join(repository, "uncommitted"), "so that a workspace has a snapshot")
	s.Stop() // which leaves the whole database in its one file
	empty := sizeOf(t, s, "belay.db")
	s.Start()

	hook := addReceiver(t, s)
	hook.up.Store(true)
	ids, batch := makeOneOfEverything(s, repository)
	hook.awaitAll()
	require.Greater(t, sizeOf(t, s, "belay.db")+sizeOf(t, s, "belay.db-wal"), empty+2<<20)

	for _, id := range ids {
		s.Delete("/blocks/" + id + "?worktree=discard").Expect(http.StatusNoContent)
	}
	s.Delete("/batches/" + batch + "?worktree=discard").Expect(http.StatusNoContent)
	s.Delete(hook.path).Expect(http.StatusNoContent)

	s.WaitNoWorkspaces(repository)
	database := s.OpenDatabase()
	var tables []string
	require.NoError(t, database.Select(&tables, `SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT IN ('goose_db_version', 'sqlite_sequence', 'identity', 'ledger', 'limits')`)) // usage and its limits are an account's
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		for _, table := range tables {
			var rows int
			require.NoError(c, database.Get(&rows, `SELECT count(*) FROM `+table))
			assert.Zero(c, rows, "rows of %s", table)
		}
		assert.Empty(c, entriesBelowDirectories(s.DataDir))
		assert.LessOrEqual(c, sizeOf(t, s, "belay.db"), empty+32<<10)
		assert.LessOrEqual(c, sizeOf(t, s, "belay.db-wal"), int64(256<<10))
		assert.LessOrEqual(c, sizeOf(t, s, "search.db")+sizeOf(t, s, "search.db-wal"), int64(256<<10))
	}, testkit.Patience/3, 50*time.Millisecond)
}

// makeOneOfEverything returns the blocks that are neither subagents nor items, and a batch.
func makeOneOfEverything(s *testkit.Server, repository string) (ids []string, batch string) {
	inRepository := func(settings testkit.JSON) string {
		settings["agent"], settings["cwd"], settings["permission_mode"] = "demo", repository, "bypass"
		ids = append(ids, s.NewBlock(settings))
		return ids[len(ids)-1]
	}
	var words strings.Builder
	for words.Len() < 900<<10 {
		words.WriteString(rand.Text() + " ")
	}

	id := inRepository(testkit.JSON{"worktree": true, "setup": "true"})
	path := "/blocks/" + id
	s.Post(path+"/messages?wait=true", testkit.JSON{
		"text": words.String() + "\nrun seq 3 >> README", "attachments": []testkit.JSON{{"name": "words.txt", "data": []byte(words.String())}},
	}).Expect(http.StatusOK)
	s.Ask(id, "run touch second")
	s.Post(path+"/comments", testkit.JSON{"path": "README", "line": 2, "text": "Why?"}).Expect(http.StatusCreated)
	s.Post(path+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)
	for _, fork := range []testkit.JSON{{}, {"after_turn": 1, "worktree": true}} {
		ids = append(ids, s.Post(path+"/fork", fork).Expect(http.StatusCreated).Block().ID)
	}
	s.Post(path+"/messages", testkit.JSON{"text": "later", "not_before": time.Now().Add(time.Hour)}).Message()

	lead := inRepository(testkit.JSON{"subagents": true})
	s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": []testkit.JSON{
		{"prompt": "run touch own", "worktree": true}, {"prompt": "run touch shared"},
	}}).Expect(http.StatusCreated)
	s.WaitSettled(lead)
	s.Send(lead, "ask")
	s.WaitRequest(lead)
	for range 20 {
		s.Send(lead, "queued")
	}

	ids = append(ids, s.Post("/runs?wait=true", testkit.JSON{"agent": "demo", "cwd": repository, "prompt": "say ran"}).Block().ID)
	batch = s.Post("/batches", testkit.JSON{
		"defaults": testkit.JSON{"agent": "demo", "cwd": repository, "permission_mode": "bypass", "prompt": "run touch work"},
		"arms":     []testkit.JSON{{"name": "only"}},
		"items": []testkit.JSON{
			{"copy": true, "checks": []testkit.JSON{{"command": "test -e work"}, {"judge": testkit.JSON{"rubric": "Is it done?"}}}},
			{"worktree": true},
		},
	}).Expect(http.StatusCreated).Field("id").Str
	s.Get("/batches/" + batch + "?wait=done").Expect(http.StatusOK)

	limited := inRepository(testkit.JSON{"continue_after_limit": true}) // last, as it holds up the whole account
	s.Ask(limited, "fail rate_limited")
	return ids, batch
}

func sizeOf(t *testing.T, s *testkit.Server, name string) int64 {
	info, err := os.Stat(filepath.Join(s.DataDir, name))
	if os.IsNotExist(err) {
		return 0
	}
	require.NoError(t, err)
	return info.Size()
}

// entriesBelowDirectories returns what is in the directories of a data directory, but for the file that makes one of them.
func entriesBelowDirectories(dataDir string) []string {
	found, _ := fs.Glob(os.DirFS(dataDir), "*/*")
	return slices.DeleteFunc(found, func(path string) bool { return path == "empty/.keep" })
}
