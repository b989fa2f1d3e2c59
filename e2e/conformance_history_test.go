package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestConformanceDeletedSessionFilesAreRestored(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if require.Equal(t, !c.plain(), c.can.Restore); c.plain() {
			return
		}
		link := filepath.Join(c.Dir, "link")
		require.NoError(t, os.Symlink(c.Mkdir(t, "work/_a.b é"), link))
		id := c.NewBlock(testkit.JSON{"cwd": link})
		c.decide(id, "The word is walnut. "+c.script("sh echo made-$((6*7)) | tee made", "say noted"), "allow")
		before := c.Control(id, "stop")
		require.NoError(t, os.RemoveAll(filepath.Join(c.Home, c.files)))

		assert.Equal(t, 1, strings.Count(c.past(id), "walnut"))
		if c.model != nil {
			assert.Contains(t, c.model.LastRequest(t).Last("tool_result"), "made-42", "the model sees the original, tool calls included")
		}
		after := c.Block(id)
		assert.Equal(t, before.SessionID(), after.SessionID())
		assert.False(t, after.ResumeFailed())
		assert.Equal(t, []event.Outcome{event.DividerResumed}, c.Events(id).Outcomes(event.TypeDivider))
		assert.Len(t, c.Events(id).OfType(event.TypeResult), 2)
		c.checkUsage(after, 2)
	})
}

// One conversation is forked, adopted and moved in turn, so that each CLI starts as seldom as can be.
func TestConformanceForkImportAndMove(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if require.Equal(t, !c.plain(), c.can.Import); c.plain() {
			return
		}
		id := c.NewBlock(nil)
		c.decide(id, "The word is walnut. "+c.script("sh touch made", "say noted"), "allow")
		original := c.Control(id, "stop")
		told := slices.DeleteFunc(c.Events(id).Types(), func(kind event.Type) bool {
			return !slices.Contains([]event.Type{event.TypeUser, event.TypeText, event.TypeToolCall, event.TypeToolResult}, kind)
		})

		fork := c.Post("/blocks/"+id+"/fork", testkit.JSON{"name": "fork"}).Expect(http.StatusCreated).Block()
		assert.Zero(t, fork.Usage.Own.Tokens())
		assert.Equal(t, c.Events(id), c.Events(fork.ID))
		// With its block gone, the conversation is like one begun in a terminal, and the fork is none the worse.
		c.Delete("/blocks/" + id).Expect(http.StatusNoContent)
		c.succeed(fork.ID, "Also hazel. "+c.script("say noted"))
		assert.Equal(t, 1, strings.Count(c.past(fork.ID), "walnut"))
		assert.NotEqual(t, original.SessionID(), c.Control(fork.ID, "stop").SessionID())
		assert.NotContains(t, c.Events(fork.ID).Outcomes(event.TypeDivider), event.DividerContinued, "the CLI's own files were copied")
		spent := original.Usage.Own.Plus(c.Block(fork.ID).Usage.Own)
		assert.Equal(t, c.served(3).Tokens(), spent.Tokens(), "the fork is not charged for its past")

		if c.model != nil { // nobody begins the demo in a terminal
			listed := c.Get("/cli-sessions").Expect(http.StatusOK).Field(`sessions.#(session_id=="` + original.SessionID() + `")`)
			assert.Equal(t, c.name, listed.Get("agent").Str)
			assert.Equal(t, c.Work, listed.Get("cwd").Str)
			assert.Contains(t, listed.Get("title").Str, "The word is walnut.")
		}
		adopted := c.NewBlock(testkit.JSON{"session_id": original.SessionID()})
		c.WaitEvent(adopted, event.TypeText, "noted")
		assert.Equal(t, told, c.Events(adopted).Types())
		assert.Equal(t, c.Work, c.Block(adopted).Cwd)

		moved := filepath.Join(c.Dir, "moved")
		require.NoError(t, os.Rename(c.Work, moved))
		c.Patch("/blocks/"+adopted, testkit.JSON{"cwd": moved}).Expect(http.StatusOK)
		c.Work = moved
		c.decide(adopted, c.script("sh touch arrived"), "allow")
		assert.FileExists(t, c.file("arrived"))
		shown := c.past(adopted)
		assert.Equal(t, 1, strings.Count(shown, "walnut"))
		assert.NotContains(t, shown, "hazel")
		c.Control(adopted, "stop")
		c.Post("/blocks/"+adopted+"/sync", nil).Expect(http.StatusOK)
		assert.Empty(t, c.Events(adopted).OfType(event.TypeDivider))
		assert.Len(t, c.Events(adopted).OfType(event.TypeUser), 3, "the move was taken for turns made in a terminal")
	})
}

func TestConformanceForkOntoAnotherAgent(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if c.model == nil {
			return // the demo is the other agent in every other case
		}
		id := c.NewBlock(testkit.JSON{"agent": "demo", "model": "other"})
		c.succeed(id, "The word is walnut.\nsay The reply is pecan.")

		fork := c.Post("/blocks/"+id+"/fork", testkit.JSON{"agent": c.name}).Expect(http.StatusCreated).Block()
		assert.Equal(t, c.name, fork.Agent)
		assert.Empty(t, fork.Model, "a model belongs to its agent")
		shown := c.past(fork.ID)
		assert.Equal(t, 1, strings.Count(shown, recordTag))
		assert.Contains(t, shown, "walnut")
		assert.Contains(t, shown, "pecan")
		assert.Equal(t, []event.Outcome{event.DividerContinued}, c.Events(fork.ID).Outcomes(event.TypeDivider))
		assert.False(t, c.Block(fork.ID).ResumeFailed())
		c.checkUsage(c.Block(fork.ID), 1)

		back := c.Post("/blocks/"+fork.ID+"/fork", testkit.JSON{"agent": "demo"}).Expect(http.StatusCreated).Block()
		c.succeed(back.ID, "hello")
		assert.Contains(t, c.succeed(back.ID, "recall").Text, "I remember")
	})
}
