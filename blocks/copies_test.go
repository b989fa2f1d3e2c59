package blocks_test

import (
	"encoding/json"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// client applies a watcher's patches, as docs/api.md says to.
type client struct {
	t       *testing.T
	watcher *blocks.Watcher
	known   map[string]map[string]json.RawMessage
	patches int
}

func (s storeUnderTest) connect() *client {
	c := &client{t: s.t, watcher: s.Watch("", make(chan struct{}, 1)), known: map[string]map[string]json.RawMessage{}}
	s.t.Cleanup(c.watcher.Close)
	return c
}

func collect(t *testing.T, rounds iter.Seq2[[]blocks.Update, error]) (all []blocks.Update) {
	for updates, err := range rounds {
		require.NoError(t, err)
		all = append(all, updates...)
	}
	return all
}

// read waits out the feed's pace, and applies what is due.
func (c *client) read() []blocks.Update {
	time.Sleep(time.Second)
	updates := collect(c.t, c.watcher.TakePatches())
	for _, update := range updates {
		if update.Kind == blocks.Deleted {
			delete(c.known, gjson.Parse(update.JSON).Str)
			continue
		}
		var fields map[string]json.RawMessage
		require.NoError(c.t, json.Unmarshal([]byte(update.JSON), &fields))
		if id := gjson.Get(update.JSON, "id").Str; update.Kind == blocks.Whole {
			c.known[id] = fields
		} else {
			require.Contains(c.t, c.known, id, "a patch of a block that was never sent")
			maps.Copy(c.known[id], fields)
			c.patches++
		}
	}
	return updates
}

func (c *client) assertCurrent(s storeUnderTest) {
	for id, fields := range c.known {
		b, err := blocks.Get(s.db.Read, id)
		require.NoError(c.t, err)
		require.JSONEq(c.t, string(event.JSON(b)), string(event.JSON(fields)))
	}
}

func TestPatchesAddUpToTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seed := rand.Uint64()
		t.Log("seed", seed)
		s, random := newStore(t), rand.New(rand.NewPCG(seed, 0))
		// There are few values, so that a field often goes back to what some client last had.
		value := func() string { return []string{"", "a", `"<é>\`}[random.IntN(3)] }
		changes := []func(*blocks.Block){
			func(b *blocks.Block) { b.Name = value() },
			func(b *blocks.Block) { b.LastAction = value() },
			func(b *blocks.Block) { b.AnsweredBy = value() }, // left out when it is empty
			func(b *blocks.Block) { b.MaxCostUSD = []*float64{nil, new(1.5)}[random.IntN(2)] },
			func(b *blocks.Block) { b.Meta = blocks.Meta{"k" + value(): json.RawMessage(`{"inner":null}`)} },
		}
		ids := []string{s.create(blocks.Record{}), s.create(blocks.Record{}), s.create(blocks.Record{})}
		clients := []*client{s.connect(), s.connect(), s.connect()}
		for range 400 {
			i, reader := random.IntN(len(ids)), min(random.IntN(3), random.IntN(3)) // the last lags most
			switch step := random.IntN(40); {
			case step == 0:
				require.NoError(t, s.db.Write(func(tx *db.Tx) error { return s.Delete(tx, ids[i]) }))
				ids[i] = s.create(blocks.Record{})
			case step == 1:
				clients[1].watcher.Close()
				clients[1] = s.connect()
			case step < 24:
				s.edit(ids[i], changes[random.IntN(len(changes))])
			default:
				clients[reader].read()
				clients[reader].assertCurrent(s)
			}
		}
		for _, id := range ids {
			s.edit(id, func(b *blocks.Block) { b.Name = "last" })
		}
		for _, c := range clients {
			c.read()
			c.assertCurrent(s)
			assert.ElementsMatch(t, ids, slices.Collect(maps.Keys(c.known)))
		}
		assert.Positive(t, clients[0].patches)
	})
}

func TestAPatchHasOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		c := s.connect()
		id := s.create(blocks.Record{Result: &event.Result{Status: event.StatusOK}})
		assert.Equal(t, blocks.Whole, c.read()[0].Kind)
		s.edit(id, func(b *blocks.Block) { b.LastAction = "ls" })
		assert.Equal(t, []blocks.Update{{Kind: blocks.Patch, JSON: `{"id":"` + id + `","last_action":"ls"}`}}, c.read())
	})
}

func TestCopiesAreBoundedAndPatchesOutliveThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		c, id := s.connect(), s.create(blocks.Record{})
		touch := func() blocks.UpdateKind {
			s.edit(id, func(b *blocks.Block) { b.Name += "x" })
			return c.read()[0].Kind
		}
		require.Equal(t, []blocks.UpdateKind{blocks.Whole, blocks.Patch}, []blocks.UpdateKind{touch(), touch()})
		s.create(blocks.Record{Name: strings.Repeat("x", 8<<20)})
		time.Sleep(time.Second)
		collect(t, c.watcher.TakePatches())
		assert.Equal(t, []blocks.UpdateKind{blocks.Whole, blocks.Patch}, []blocks.UpdateKind{touch(), touch()})
		c.assertCurrent(s)
	})
}

func TestWatchersShareOneEncoding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		first, second, follower, id := s.connect(), s.connect(), s.connect(), s.create(blocks.Record{})
		for round := range 2 {
			b := s.edit(id, func(b *blocks.Block) { b.Name = strconv.Itoa(round) })
			time.Sleep(time.Second)
			want := []blocks.Update{{Kind: blocks.Whole, JSON: string(event.JSON(b))}}
			assert.Equal(t, want, collect(t, first.watcher.TakeWhole()))
			// Whoever read the row again would see this, which nobody was told of.
			require.NoError(t, s.db.Write(func(tx *db.Tx) error { return tx.Do(`UPDATE blocks SET progress = '{"last_action":"read again"}'`) }))
			assert.Equal(t, want, collect(t, second.watcher.TakeWhole()))
			assert.Equal(t, want, collect(t, follower.watcher.TakeInView(blocks.NewView(blocks.Filter{}))))
		}
	})
}
