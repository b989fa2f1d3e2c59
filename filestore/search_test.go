package filestore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

type indexUnderTest struct {
	logUnderTest
	t      *testing.T
	blocks *blocks.Store
	path   string
	index  *filestore.Index
}

func newIndex(t *testing.T, blockIDs ...string) *indexUnderTest {
	x := &indexUnderTest{logUnderTest: newLog(t), t: t, path: filepath.Join(t.TempDir(), "search.db")}
	x.blocks = blocks.New(x.db, x.Store)
	for _, id := range blockIDs {
		require.NoError(t, x.db.Write(func(tx *db.Tx) error { return x.blocks.Create(tx, &blocks.Block{Record: blocks.Record{ID: id}}) }))
	}
	x.open()
	t.Cleanup(x.close)
	return x
}

func (x *indexUnderTest) open() {
	var err error
	x.index, err = x.OpenIndex(x.t.Context(), x.path, zerolog.New(zerolog.NewTestWriter(x.t)))
	require.NoError(x.t, err)
}

func (x *indexUnderTest) close() { require.NoError(x.t, x.index.Close()) }

func (x *indexUnderTest) find(q filestore.Query) []filestore.Hit {
	if q.Limit == 0 {
		q.Limit = 100
	}
	hits, err := x.index.Search(x.t.Context(), q)
	require.NoError(x.t, err)
	return hits
}

// await returns the hits of a query once there are so many.
func (x *indexUnderTest) await(text string, count int) (hits []filestore.Hit) {
	x.t.Helper()
	require.Eventually(x.t, func() bool {
		hits = x.find(filestore.Query{Text: text})
		return len(hits) == count
	}, time.Minute, 10*time.Millisecond, "%d hits for %s", count, text)
	return hits
}

func places(hits []filestore.Hit) string {
	var found []string
	for _, hit := range hits {
		found = append(found, fmt.Sprint(hit.BlockID, hit.Seq))
	}
	return strings.Join(found, " ")
}

func TestSearchFindsWordsAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "a")
	x.add(t, "a",
		event.Event{Type: event.TypeUser, Text: event.TextOf("Fix the flaky retry loop at the Café Straße")},
		said("The loop will retry, and then go on. Cafe\u0301 or not 🧗"),
		event.Event{Type: event.TypeToolCall, Name: "Read", Input: []byte(`{"file_path":"/src/retry.go","edits":[{"new":"one\nmax_attempts = 42"}]}`)},
		event.Event{Type: event.TypeToolResult, Output: event.JSON("東京都に行きました。서울특별시 ＡＰＩキー Привет ёж \x1b[1;31m\x1b[Kpanic\x1b(B\x1b[m")},
		event.Event{Type: event.TypeThinking, Text: event.TextOf("private musing")},
		event.Event{Type: event.TypeResult, Text: event.TextOf("The loop will retry")},
		said("end"))
	x.await("end", 1)

	for query, want := range map[string]string{
		"retry": "a3 a2 a1", "RETRY loop": "a2 a1", `"retry loop"`: "a1", `“retry loop”`: "a1", `"loop retry"`: "",
		"fla": "", "fla*": "a1", `"flaky ret*"`: "a1", `"flaky ret"*`: "a1", `"retry loop`: "a2 a1",
		"cafe": "a2 a1", "café": "a2 a1", "strasse": "a1", "привет ЕЖ": "a4", "api": "a4", "panic": "a4", "🧗": "a2",
		"retry.go": "a3", "max_attempts": "a3", "read 42": "a3", "file_path": "",
		"東京": "a4", "京都": "a4", "都京": "", "キー": "a4", "서울": "a4",
		"musing": "", "flaky OR end": "", "flaky -loop": "a1", "NOT": "a2", "text:flaky": "", "*": "", "": "",
	} {
		assert.Equal(t, want, places(x.find(filestore.Query{Text: query})), query)
	}
}

func TestAnyTextIsAQueryThatFindsItself(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "a")
	awkward := rapid.StringOfN(rapid.OneOf(rapid.RuneFrom([]rune(`"*()^-: ORNEAND/'%_\`+"\x00")), rapid.Rune()), 0, 30, -1)
	seq := 0
	rapid.Check(t, func(rt *rapid.T) {
		seq++
		text := fmt.Sprintf("mark%d %s", seq, awkward.Draw(rt, "text"))
		x.add(rt, "a", said(text))
		x.await(fmt.Sprint("mark", seq), 1)
		assert.Equal(rt, fmt.Sprint("a", seq), places(x.find(filestore.Query{Text: text})))
	})
}

func TestHitsArePagedNarrowedAndShownInContext(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "a", "b")
	x.add(t, "a", said("common"), said("common"))
	x.add(t, "b", said("common"), event.Event{
		Type: event.TypeToolResult, Output: event.JSON(strings.Repeat("hay é\n", 100_000) + "the Needle is here " + strings.Repeat("hay ", 100)),
	})
	x.add(t, "unmade", said("common"))
	x.add(t, "a", said("common"))
	x.await("common", 4)

	first := x.find(filestore.Query{Text: "common", Limit: 2})
	assert.Equal(t, "b1 a3", places(first))
	assert.Equal(t, "a2 a1", places(x.find(filestore.Query{Text: "common", Before: first[1].Position})))
	assert.Equal(t, "a3 a2 a1", places(x.find(filestore.Query{Text: "common", BlockID: "a"})))
	assert.Empty(t, x.find(filestore.Query{Text: "common", BlockID: "empty"}))
	assert.Equal(t, "b2", places(x.find(filestore.Query{Text: "hay"})), "a long event is one hit")
	assert.Regexp(t, `^….{20,70} hay é the Needle is here hay .{100,200}…$`, x.await("needle", 1)[0].Snippet)
}

func TestTheIndexCatchesUpOrIsBuiltAgain(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "a")
	for i, meanwhile := range []func(){
		func() {},
		func() { require.NoError(t, os.Remove(x.path)) },
		func() { require.NoError(t, os.WriteFile(x.path, []byte(strings.Repeat("not a database", 100)), 0o600)) },
	} {
		x.close()
		meanwhile()
		x.add(t, "a", said("word"))
		x.open()
		x.await("word", i+1)
	}

	other := newIndex(t, "a")
	other.close()
	x.close()
	other.add(t, "a", said("another"), said("database"))
	for range 5 {
		other.add(t, "a", said("filler"))
	}
	other.path = x.path
	other.open()
	other.await("another", 1)
	assert.Empty(t, other.find(filestore.Query{Text: "word"}))
	x.path += "2"
	x.open()
}

func TestDamageDeepInTheIndexIsNamedAndGoneAfterARestart(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "a")
	x.add(t, "a", said("word"))
	x.await("word", 1)
	x.close()
	file, err := db.Connect(t.Context(), x.path, "", 1)
	require.NoError(t, err)
	file.MustExec(`UPDATE words_segdir SET root = x'00ffffffffff'`)
	require.NoError(t, file.Close())

	x.open()
	_, err = x.index.Search(t.Context(), filestore.Query{Text: "word", Limit: 1})
	assert.ErrorContains(t, db.Explain(err), "the search index is damaged")
	x.close()
	x.open()
	assert.Len(t, x.await("word", 1), 1)
}

func TestADeletedBlockLeavesTheIndexAndItsFile(t *testing.T) {
	t.Parallel()
	x := newIndex(t, "kept", "gone")
	x.add(t, "kept", said("shared"))
	var many []event.Event
	for i := range 5000 {
		many = append(many, said(fmt.Sprint("secretword and number", i, strings.Repeat(" filler", 20))))
	}
	x.add(t, "gone", append(many, said("shared"))...)
	x.await("shared", 2)

	require.NoError(t, x.db.Write(func(tx *db.Tx) error { return x.blocks.Delete(tx, "gone") }))
	assert.Equal(t, "kept1", places(x.find(filestore.Query{Text: "shared"})))
	require.NoError(t, x.blocks.EmptyTrash(t.Context()))
	require.Eventually(t, func() bool {
		data, _ := os.ReadFile(x.path)
		wal, _ := os.ReadFile(x.path + "-wal")
		return len(wal) == 0 && len(data) < 64<<10
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "kept1", places(x.find(filestore.Query{Text: "shared"})))
}
