package blocks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

type storeUnderTest struct {
	*blocks.Store
	t  *testing.T
	db *db.DB
}

func newStore(t *testing.T) storeUnderTest {
	database := dbtest.Open(t)
	return storeUnderTest{blocks.New(database, filestore.New(database)), t, database}
}

func (s storeUnderTest) create(record blocks.Record) string {
	b := &blocks.Block{Record: record}
	b.Kind = blocks.Session
	require.NoError(s.t, s.db.Write(func(tx *db.Tx) error { return s.Create(tx, b) }))
	return b.ID
}

func (s storeUnderTest) edit(id string, change func(*blocks.Block)) *blocks.Block {
	require.NoError(s.t, s.db.Write(func(tx *db.Tx) error { return s.Edit(tx, id, change) }))
	b, err := blocks.Get(s.db.Read, id)
	require.NoError(s.t, err)
	return b
}

func (s storeUnderTest) post(id string, m blocks.Message) (posted *blocks.Message, err error) {
	err = s.db.Write(func(tx *db.Tx) error {
		posted, err = s.Post(tx, id, m)
		return err
	})
	return posted, err
}

func TestOnlyAChangeToTheRecordRaisesTheVersion(t *testing.T) {
	s := newStore(t)
	id := s.create(blocks.Record{Name: "a"})
	assert.EqualValues(t, 1, s.edit(id, func(b *blocks.Block) { b.Name = "a" }).Version)
	assert.EqualValues(t, 1, s.edit(id, func(b *blocks.Block) { b.LastAction, b.Private.Rules = "ls", []string{"r"} }).Version)
	b := s.edit(id, func(b *blocks.Block) { b.Name = "b" })
	assert.EqualValues(t, 2, b.Version)
	assert.Equal(t, "ls", b.LastAction)
	assert.NotContains(t, string(event.JSON(b)), "rules")
}

func TestPostingAgainIsSafe(t *testing.T) {
	s := newStore(t)
	id := s.create(blocks.Record{})
	for _, m := range []blocks.Message{{ID: "m", Text: "hi"}, {ID: "m", Text: "hi", Mode: blocks.ModeQueue}, {Text: "hi"}} {
		_, err := s.post(id, m)
		require.NoError(t, err)
	}
	_, err := s.post(id, blocks.Message{ID: "m", Text: "other"})
	assert.True(t, fault.Is(err, fault.Conflict), err)

	b := s.edit(id, func(*blocks.Block) {})
	assert.Equal(t, 2, b.Pending)
	assert.Equal(t, blocks.Queued, b.State)
}

func TestOnlyAPersonStartsABlockThatWasCut(t *testing.T) {
	s := newStore(t)
	id := s.create(blocks.Record{})
	s.edit(id, func(b *blocks.Block) { b.Private.Cut = &blocks.Cut{} })

	held, err := s.post(id, blocks.Message{Text: "done", From: "Ada"})
	require.NoError(t, err)
	assert.Equal(t, blocks.MessageHeld, held.State)

	_, err = s.post(id, blocks.Message{Text: "go on"})
	require.NoError(t, err)
	next, err := blocks.NextMessage(s.db.Read, id)
	require.NoError(t, err)
	assert.Equal(t, held.ID, next.ID)
}

func TestListsArePagedAndFiltered(t *testing.T) {
	s := newStore(t)
	first := s.create(blocks.Record{})
	child := s.create(blocks.Record{ParentID: &first})
	item := s.create(blocks.Record{BatchID: new("batch")})
	archived := s.create(blocks.Record{Archived: true})

	for filter, want := range map[blocks.Filter][]string{
		{}:                 {child, first},
		{ParentID: "none"}: {first},
		{ParentID: first}:  {child},
		{BatchID: "batch"}: {item},
		{Archived: "any"}:  {archived, child, first},
		{State: "running"}: nil,
		{Attention: true}:  nil,
	} {
		var got []string
		for page := (blocks.Page{Limit: 1}); ; {
			list, next, err := blocks.List(s.db.Read, filter, page)
			require.NoError(t, err)
			for _, b := range list {
				got = append(got, b.ID)
			}
			if next == nil {
				break
			}
			page.Cursor = *next
		}
		assert.Equal(t, want, got, "%+v", filter)
		assert.Equal(t, want, s.narrow(blocks.NewView(filter), archived, item, child, first), "a view of %+v", filter)
	}
}

// narrow returns those of the blocks whose change a view passes on.
func (s storeUnderTest) narrow(view *blocks.View, ids ...string) (passed []string) {
	var changes blocks.Changes
	for _, id := range ids {
		changes.Changed = append(changes.Changed, s.edit(id, func(*blocks.Block) {}))
	}
	for _, b := range view.Narrow(changes).Changed {
		passed = append(passed, b.ID)
	}
	return passed
}

func TestAViewShowsOnceThatABlockHasLeftIt(t *testing.T) {
	s, view := newStore(t), blocks.NewView(blocks.Filter{})
	id := s.create(blocks.Record{})
	assert.Len(t, s.narrow(view, id), 1)
	s.edit(id, func(b *blocks.Block) { b.Archived = true })
	assert.Len(t, s.narrow(view, id), 1)
	assert.Empty(t, s.narrow(view, id))
}

func TestAWatcherGetsEachBlockOnceAsItIsNow(t *testing.T) {
	s, wake := newStore(t), make(chan struct{}, 1)
	watcher := s.Watch("", wake)
	defer watcher.Close()
	kept, deleted := s.create(blocks.Record{}), s.create(blocks.Record{})
	s.create(blocks.Record{BatchID: new("not asked for")})
	s.edit(kept, func(b *blocks.Block) { b.Name = "latest" })
	require.NoError(t, s.db.Write(func(tx *db.Tx) error { return s.Delete(tx, deleted) }))

	<-wake
	var rounds []blocks.Changes
	for changes, err := range watcher.Take() {
		require.NoError(t, err)
		rounds = append(rounds, changes)
	}
	require.Len(t, rounds, 1)
	require.Len(t, rounds[0].Changed, 1)
	assert.Equal(t, "latest", rounds[0].Changed[0].Name)
	assert.Equal(t, []string{deleted}, rounds[0].Deleted)
}

func TestEmptyingTheTrashGivesTheSpaceBack(t *testing.T) {
	s := newStore(t)
	pages := func() (n int) {
		require.NoError(t, s.db.Read.Get(&n, `PRAGMA page_count`))
		return n
	}
	id := s.create(blocks.Record{})
	empty := pages()
	_, err := s.post(id, blocks.Message{Attachments: []event.Attachment{{Data: make([]byte, 10<<20)}}})
	require.NoError(t, err)
	require.Greater(t, pages(), empty+100)

	require.NoError(t, s.db.Write(func(tx *db.Tx) error { return s.Delete(tx, id) }))
	require.NoError(t, s.EmptyTrash(t.Context()))
	assert.LessOrEqual(t, pages(), empty+2)
}
