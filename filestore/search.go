package filestore

import (
	"context"
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

const (
	// maxIndexed is how much of a field that went to a blob is searched.
	maxIndexed = 8 << 20
	// A snippet is about this many bytes before the match, and from it on.
	snippetBefore, snippetAfter = 60, 180
	// searchPatience is how long a search waits for the newest events to be indexed.
	searchPatience = time.Second
)

// Query asks for a page of hits: the newest block's first, and in each its newest event first.
type Query struct {
	Text string
	// BlockID, unless empty, is the only block to search.
	BlockID string
	// Before, unless zero, is the Position of the last hit of the page before.
	Before int64
	Limit  int
}

// Hit is an event that a search has found.
type Hit struct {
	BlockID  string     `json:"block_id"`
	Seq      int64      `json:"seq"`
	Type     event.Type `json:"type" enum:"user,text,tool_call,tool_result"`
	Snippet  string     `json:"snippet" doc:"Plain text around the match."`
	Position int64      `json:"-"`
}

// Search finds the prompts, answers, tool calls and results that hold every word and phrase of a query.
func (x *Index) Search(ctx context.Context, q Query) ([]Hit, error) {
	phrases := parseQuery(q.Text)
	if len(phrases) == 0 {
		return nil, nil
	}
	if err := x.awaitCurrent(ctx); err != nil {
		return nil, err
	}
	low, high, err := x.span(q)
	var hits []Hit
	for err == nil && len(hits) < q.Limit && low <= high {
		var found []int64
		err = x.read.SelectContext(ctx, &found, `SELECT docid FROM words WHERE words MATCH ? AND docid >= ? AND docid <= ?
			ORDER BY docid DESC LIMIT ?`, matchExpression(phrases), low, high, q.Limit-len(hits))
		if err != nil || len(found) == 0 {
			return hits, x.noteDamage(err)
		}
		hits, high, err = x.appendHits(hits, found, phrases[0])
	}
	return hits, err
}

// span returns the first and last document that a query may find.
func (x *Index) span(q Query) (low, high int64, err error) {
	high = math.MaxInt64
	if q.Before != 0 {
		high = q.Before - 1
	}
	if q.BlockID == "" {
		return 0, high, nil
	}
	var n int64
	err = x.read.Get(&n, `SELECT coalesce(max(n), 0) FROM indexed WHERE block_id = ?`, q.BlockID)
	return docID(n, 0), min(high, docID(n+1, 0)-1), err
}

// appendHits reads the events that were found, and returns the highest document that is left to look at.
func (x *Index) appendHits(hits []Hit, found []int64, p phrase) (_ []Hit, high int64, err error) {
	var block int64
	var blockID string
	var chunk Lines
	for i, doc := range found {
		if i > 0 && doc > high {
			continue // another part of the same event
		}
		n, seq := splitDocID(doc)
		if n != block {
			block = n
			if blockID, err = x.liveBlock(n); err != nil || blockID == "" {
				return hits, docID(n, 0) - 1, err
			}
			chunk = Lines{}
		}
		if chunk.Empty() || seq < chunk.First {
			if chunk, err = ReadBack(x.store.db.Read, blockID, seq); err != nil {
				return nil, 0, err
			}
		}
		chunk = chunk.Between(0, seq)
		kind, text, err := searchable(x.store.db.Read, string(chunk.Between(seq-1, seq).Data))
		if err != nil {
			return nil, 0, err
		}
		if text != "" {
			hits = append(hits, Hit{BlockID: blockID, Seq: seq, Type: kind, Snippet: snippet(text, p), Position: docID(n, seq)})
		}
		high = docID(n, seq) - 1
	}
	return hits, high, nil
}

// liveBlock returns the id of an indexed block, or "" if it has been deleted or is still being made.
func (x *Index) liveBlock(n int64) (id string, err error) {
	if err := x.read.Get(&id, `SELECT coalesce(max(block_id), '') FROM indexed WHERE n = ?`, n); err != nil {
		return "", err
	}
	err = x.store.db.Read.Get(&id, `SELECT coalesce(max(id), '') FROM blocks WHERE id = ?`, id)
	return id, err
}

// searchable returns the text by which a stored event is found, if it is of a type that is.
func searchable(r db.Reader, line string) (event.Type, string, error) {
	kind := event.Type(gjson.Get(line, "type").Str)
	var field string
	switch kind {
	case event.TypeUser, event.TypeText:
		field = "text"
	case event.TypeToolCall:
		field = "input"
	case event.TypeToolResult:
		field = "output"
	default:
		return kind, "", nil
	}
	value := gjson.Get(line, field)
	if strings.Contains(line, `"blob":{`) && gjson.Get(line, "blob.field").Str == field {
		whole, err := readIndexed(r, gjson.Get(line, "blob.url").Str)
		if err != nil || kind != event.TypeToolCall {
			return kind, event.WithoutColours(whole), err
		}
		value = gjson.Parse(whole)
	}
	if kind != event.TypeToolCall {
		return kind, event.WithoutColours(value.String()), nil
	}
	var text strings.Builder
	appendValues(&text, gjson.Get(line, "name"))
	appendValues(&text, value)
	if len(value.Raw) <= len("null") { // some agents say only what a call changes
		appendValues(&text, gjson.Get(line, "edits"))
	}
	return kind, text.String(), nil
}

func readIndexed(r db.Reader, url string) (string, error) {
	file, err := FindBlob(r, url)
	if fault.Is(err, fault.NotFound) {
		return "", nil // its block has just been deleted
	} else if err != nil {
		return "", err
	}
	size, err := file.Size(r)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.Grow(int(min(size, maxIndexed)))
	_, err = io.Copy(&text, io.LimitReader(file.Open(r, 0), maxIndexed))
	return text.String(), err
}

// appendValues writes out what JSON holds, without its keys and escapes.
func appendValues(text *strings.Builder, value gjson.Result) {
	if value.Type != gjson.JSON {
		text.WriteString(value.String())
		text.WriteByte(' ')
		return
	}
	value.ForEach(func(_, member gjson.Result) bool {
		appendValues(text, member)
		return true
	})
}

func snippet(text string, p phrase) string {
	text = norm.NFC.String(text)
	at := max(0, p.find(text))
	start := max(0, at-snippetBefore)
	for start < at && !utf8.RuneStart(text[start]) {
		start++
	}
	shown := event.Clip(text[start:], at-start+snippetAfter)
	line := strings.Join(strings.Fields(shown), " ")
	if start > 0 {
		line = "…" + line
	}
	if start+len(shown) < len(text) {
		line += "…"
	}
	return strings.Clone(line)
}
