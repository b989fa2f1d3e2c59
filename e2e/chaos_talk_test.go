package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// conversations is the crash test's story of sessions, a rejected resume, a tree and a batch.
type conversations struct {
	*chaos
	sessions []*talker
	items    []string
	socket   *testkit.Socket
	patience int // how many events a client sees before the step "events" begins

	batchAcknowledged bool
	seen              map[string]testkit.Events
}

type talker struct {
	id           string
	texts        []string
	acknowledged []string // message ids
}

func (c *conversations) prepare() []string {
	if c.veteran == "" {
		c.veteran = c.s.NewBlock(testkit.JSON{"name": "veteran"})
	}
	if c.round%3 == 2 {
		require.NoError(c.t, os.RemoveAll(filepath.Join(c.s.Home, ".local", "state", "belay-demo")))
	}
	c.sessions = []*talker{
		{id: c.s.NewBlock(testkit.JSON{"name": "lead", "subagents": true})},
		{id: c.veteran},
		{id: c.s.NewBlock(testkit.JSON{"name": "plain"})},
		{id: c.s.NewBlock(testkit.JSON{"name": "rejected", "session_id": uuid.NewString()})},
	}
	c.socket, c.seen, c.patience = c.s.Dial(""), map[string]testkit.Events{}, 1+c.random.IntN(45)
	for _, session := range c.sessions {
		session.texts = c.prompts(3)
		c.socket.Send(testkit.JSON{"type": "subscribe", "block_id": session.id, "after": c.s.Block(session.id).LastSeq})
	}
	c.sessions[0].texts[0] = testkit.Lines("delegate wait 30ms", "delegate delegate say deep", "delegate say shallow")
	c.items = c.prompts(6)
	return []string{"events"}
}

func (c *conversations) prompts(n int) (texts []string) {
	for range n {
		texts = append(texts, testkit.Lines("think a little", fmt.Sprintf("wait %dms", c.random.IntN(40)), "say a few words in a row"))
	}
	return texts
}

func (c *conversations) play() {
	var clients sync.WaitGroup
	for _, session := range c.sessions {
		clients.Go(func() {
			for i, text := range session.texts {
				id := fmt.Sprint(c.round, "-", i)
				if _, ok := c.post("message", "/blocks/"+session.id+"/messages", testkit.JSON{"id": id, "text": text}); !ok {
					return
				}
				session.acknowledged = append(session.acknowledged, id)
			}
		})
	}
	clients.Go(func() {
		options := testkit.JSON{"name": "plain", "concurrency": 2, "defaults": testkit.JSON{"agent": "demo", "cwd": c.s.Work}}
		_, c.batchAcknowledged = c.post("batch", "/batches", batchRequest(c.s, options, c.items...))
	})
	c.watch()
	clients.Wait()
}

func (c *conversations) watch() {
	for {
		var frame testkit.Frame
		if _, data, err := c.socket.Conn.Read(c.t.Context()); err != nil || json.Unmarshal(data, &frame) != nil {
			return
		}
		c.seen[frame.BlockID] = append(c.seen[frame.BlockID], frame.Events...)
		if c.patience -= len(frame.Events); c.patience <= 0 && c.target == "events" {
			c.light()
		}
	}
}

func (c *conversations) check() {
	for _, session := range c.sessions {
		stored := c.s.Events(session.id)
		for _, ev := range c.seen[session.id] {
			require.LessOrEqual(c.t, int(ev.Seq), len(stored), "an event that a client saw is gone")
			require.Equal(c.t, ev, stored[ev.Seq-1])
		}
		for _, id := range session.acknowledged {
			c.s.Get("/blocks/" + session.id + "/messages/" + id).Expect(http.StatusOK)
		}
	}
	for _, b := range c.list("") {
		if b.Interrupted() {
			forASubagent := c.keeping && b.ID == c.sessions[0].id // whose own agent may have lived
			require.True(c.t, b.State == "idle" || forASubagent, "%s is interrupted, and runs unasked", b.Name)
			c.cut["a session's turn"]++
		}
	}

	// Under --keep-agents a block may learn only later that its agent has gone.
	for _, session := range c.sessions {
		for c.resume(session.id).Interrupted() {
			c.cut["a session's start"]++
		}
	}
	c.checkTheBatch()
	for _, b := range c.list("") {
		if b.ParentID != "" {
			endings := slices.DeleteFunc(c.s.Events(b.ParentID).OfType(event.TypeSubagent), func(ev event.Event) bool {
				return ev.BlockID != b.ID || ev.Status != event.StatusOK
			})
			require.Len(c.t, endings, 1, "the completions of %s", b.Name)
		}
	}
}

func (c *conversations) checkTheBatch() {
	batches := c.batches("plain")
	require.True(c.t, !c.batchAcknowledged || len(batches) == 1, "an acknowledged batch is gone")
	for _, batch := range batches {
		counts := c.s.Get("/batches/" + batch + "?wait=done").Expect(http.StatusOK).Field("counts")
		require.EqualValues(c.t, len(c.items), counts.Get("ok").Int()+counts.Get("interrupted").Int(), counts.Raw)
		for _, item := range c.list("batch_id=" + batch) {
			require.Equal(c.t, "done", item.State)
			require.LessOrEqual(c.t, len(c.s.Events(item.ID).OfType(event.TypeUser)), 1, "an item ran twice")
			if item.Result.Status == event.StatusInterrupted {
				c.cut["an item"]++
			}
		}
	}
}
