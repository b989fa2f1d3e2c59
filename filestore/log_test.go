package filestore_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/event"
)

type logUnderTest struct {
	*filestore.Store
	db *db.DB
}

func newLog(t *testing.T) logUnderTest {
	database := dbtest.Open(t)
	return logUnderTest{filestore.New(database), database}
}

func (l logUnderTest) add(t require.TestingT, blockID string, events ...event.Event) {
	var batch filestore.Batch
	for _, ev := range events {
		batch.Add(ev)
	}
	require.NoError(t, l.db.Write(func(tx *db.Tx) error {
		_, err := l.AppendBatch(tx, blockID, &batch)
		return err
	}))
}

func (l logUnderTest) between(t require.TestingT, blockID string, after, upTo int64) (events []event.Event) {
	for ev, err := range filestore.Events(l.db.Read, blockID, after, upTo) {
		require.NoError(t, err)
		events = append(events, ev)
	}
	return events
}

func said(text string) event.Event {
	return event.Event{Type: event.TypeText, Text: event.TextOf(text)}
}

func TestAnyRangeReadsBackInOrder(t *testing.T) {
	log, blocks := newLog(t), 0
	rapid.Check(t, func(t *rapid.T) {
		blocks++
		id, texts := strconv.Itoa(blocks), []string{}
		for range rapid.IntRange(1, 3).Draw(t, "appends") {
			var events []event.Event
			for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 10, 30_000}), 1, 6).Draw(t, "sizes") {
				texts = append(texts, strconv.Itoa(len(texts))+strings.Repeat("x", size))
				events = append(events, said(texts[len(texts)-1]))
			}
			log.add(t, id, events...)
		}
		after := rapid.IntRange(0, len(texts)).Draw(t, "after")
		upTo := rapid.IntRange(after, len(texts)).Draw(t, "upTo")

		got := log.between(t, id, int64(after), int64(upTo))
		require.Len(t, got, upTo-after)
		for i, ev := range got {
			require.EqualValues(t, after+i+1, ev.Seq)
			require.Equal(t, texts[after+i], ev.Text.String())
		}
	})
}

func TestTheFastEncodingIsTheUsualOne(t *testing.T) {
	log := newLog(t)
	ev := event.Event{Seq: 1, Time: db.Now(), Type: event.TypeThinking, Text: event.TextOf("a\n\"é\" <b>"), Item: "i\"\\é"}
	log.add(t, "b", ev)
	lines, err := filestore.Read(log.db.Read, "b", 0, 1)
	require.NoError(t, err)
	assert.Equal(t, string(event.JSON(ev))+"\n", string(lines.Data))
}

func TestWhateverIsAddedIsStoredAsValidJSON(t *testing.T) {
	log := newLog(t)
	log.add(t, "b",
		event.Event{Type: event.TypeText, Text: event.TextFromJSON("\"\xff\"")},
		event.Event{Type: event.TypeToolCall, Input: json.RawMessage("{\"a\":\n\"\xfe\"}")},
		event.Event{Type: event.TypeToolCall, Input: json.RawMessage(`{"torn`)})
	lines, err := filestore.Read(log.db.Read, "b", 0, 3)
	require.NoError(t, err)
	assert.True(t, utf8.Valid(lines.Data))
	events := log.between(t, "b", 0, 3)
	assert.JSONEq(t, `{"a":"\ufffd"}`, string(events[1].Input))
	assert.JSONEq(t, `"{\"torn"`, string(events[2].Input))
}

func TestLargeFieldsAreKeptWholeAsBlobs(t *testing.T) {
	log, large := newLog(t), strings.Repeat("é\n", 200_000)
	input := event.JSON(map[string]string{"path": "big.txt", "content": large})
	log.add(t, "b", said(large),
		event.Event{Type: event.TypeToolResult, Output: event.JSON(large)},
		event.Event{Type: event.TypeToolCall, Input: input})

	events := log.between(t, "b", 0, math.MaxInt64)
	for i, whole := range []string{large, large, string(input)} {
		require.NotNil(t, events[i].Blob)
		assert.Less(t, len(event.JSON(events[i])), 64<<10)
		assert.Equal(t, len(whole), events[i].Blob.Bytes)
		data, err := filestore.ReadBlob(log.db.Read, events[i].Blob.URL)
		require.NoError(t, err)
		assert.True(t, whole == string(data))
	}
	assert.True(t, strings.HasPrefix(large, events[0].Text.String()))
	assert.Contains(t, string(events[2].Input), `"path":"big.txt"`)
}

func TestAFileReadsFromAnyOffset(t *testing.T) {
	log, content := newLog(t), strings.Repeat("0123456789", 60_000)
	file := filestore.File{BlockID: "b", Name: "f"}
	for _, part := range []string{content[:7], content[7:]} {
		require.NoError(t, log.db.Write(func(tx *db.Tx) error { return file.Append(tx, []byte(part)) }))
	}
	for _, offset := range []int{0, 3, 7, 300_001, len(content)} {
		got, err := io.ReadAll(file.Open(log.db.Read, int64(offset)))
		require.NoError(t, err)
		assert.True(t, content[offset:] == string(got), "from %d", offset)
	}
}

func TestFollowersThatShareReadsKeepTheirOwnPlaces(t *testing.T) {
	log := newLog(t)
	const total = 60
	log.add(t, "b", slices.Repeat([]event.Event{said(strings.Repeat("x", 30_000))}, total)...)
	rapid.Check(t, func(t *rapid.T) {
		places := rapid.SliceOfN(rapid.Int64Range(0, total), 2, 5).Draw(t, "places")
		var followers []*filestore.Follower
		for _, after := range places {
			followers = append(followers, log.Follow("b", after, nil))
		}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(places)-1), 1, 12).Draw(t, "turns") {
			lines, err := followers[i].Next()
			require.NoError(t, err)
			require.Equal(t, places[i] == total, lines.Empty())
			for line := range strings.Lines(string(lines.Data)) {
				places[i]++
				require.True(t, strings.HasPrefix(line, fmt.Sprintf(`{"seq":%d,`, places[i])))
			}
		}
		for _, follower := range followers {
			follower.Close()
		}
	})
}

func TestAFollowerGetsEachEventOnce(t *testing.T) {
	log, wake := newLog(t), make(chan struct{}, 1)
	log.add(t, "b", said("1"), said("2"))
	follower := log.Follow("b", 1, wake)
	defer follower.Close()
	const total = 200
	go func() {
		for range total - 2 {
			log.add(t, "b", said("more"))
		}
	}()

	for last := int64(1); last < total; {
		lines, err := follower.Next()
		require.NoError(t, err)
		if lines.Empty() {
			<-wake
			continue
		}
		require.Equal(t, last+1, lines.First)
		require.EqualValues(t, lines.Last-last, strings.Count(string(lines.Data), "\n"))
		last = lines.Last
	}
}

func TestDeltasExtendOrReplace(t *testing.T) {
	log, wake := newLog(t), make(chan struct{}, 1)
	show := func(text string, attempt int) {
		log.ShowDrafts("b", []filestore.Draft{{Item: "i", Kind: event.TypeText, Text: text, Attempt: attempt}})
	}
	delta := func(text string, replace bool) []filestore.Delta {
		return []filestore.Delta{{Item: "i", Kind: event.TypeText, Text: text, Replace: replace}}
	}
	early := log.Follow("b", 0, wake)
	defer early.Close()

	show("one", 0)
	assert.Equal(t, delta("one", false), early.Deltas())
	show("one two", 0)
	show("one two three", 0)
	assert.Equal(t, delta(" two three", false), early.Deltas(), "coalesced")
	assert.Empty(t, early.Deltas())

	late := log.Follow("b", 0, wake)
	defer late.Close()
	assert.Equal(t, delta("one two three", true), late.Deltas())

	show("", 1)
	assert.Equal(t, delta("", true), early.Deltas(), "a retry")
	log.ShowDrafts("b", nil)
	assert.Empty(t, late.Deltas())
}
