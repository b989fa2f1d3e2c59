package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// One conversation goes through it all, so that each CLI starts as seldom as can be.
func TestConformanceRewind(t *testing.T) {
	leftOut := func(s subject) bool { // internal/rewind has the demo's stories
		return s.install == nil || s.plain() || s.variant != "" && !testkit.Thorough()
	}
	forEach(t, slices.DeleteFunc(subjects(), leftOut), func(t *testing.T, c *trial) {
		repo := c.NewRepository(t, "repo")
		settings := testkit.JSON{"cwd": repo, "permission_mode": "bypass"}
		if c.name == "claude" { // which refuses that mode as root
			settings = testkit.JSON{"cwd": repo, "allowed_tools": []string{"Bash", "Write"}}
		}
		id := c.NewBlock(settings)
		rewind := func(request testkit.JSON) testkit.Response {
			return c.Post("/blocks/"+id+"/rewind", request).Expect(http.StatusOK)
		}
		// ask runs a turn, and checks that the model was given the conversation itself, with just these words.
		ask := func(id, word string, has, lacks []string) mockmodel.Request {
			t.Helper()
			c.succeed(id, "The word is "+word+". "+c.script("say noted"))
			request := c.model.LastRequest(t)
			for _, text := range has {
				assert.Equal(t, 1, request.Count("The word is "+text), "%s, when asked %s", text, word)
			}
			for _, text := range append(lacks, recordTag[1:len(recordTag)-1]) {
				assert.NotContains(t, string(request.Body), text, "when asked %s", word)
			}
			return request
		}

		c.succeed(id, "The word is walnut. "+c.script("write "+repo+"/one.txt first", "sh echo made-$((6*7)) | tee -a README", "say pecan"))
		afterOne := testkit.Files(t, repo)
		second := "The word is hazel. " + c.script("write "+repo+"/two.txt second", "sh rm README; chmod +x one.txt", "say almond")
		c.succeed(id, second)
		c.succeed(id, "The word is cashew. "+c.script("sh rm one.txt; echo more >> two.txt; mkdir sub; ln -s ../two.txt sub/link", "say brazil"))
		testkit.WriteFile(t, repo+"/mine.txt", "mine")
		afterOne["mine.txt"] = testkit.Files(t, repo)["mine.txt"]
		afterThree := testkit.Files(t, repo)
		require.Len(t, afterThree, 3)
		c.Git(t, repo, "gc", "--quiet", "--prune=now")
		c.Kill9()
		require.NoError(t, os.RemoveAll(filepath.Join(c.Home, c.files)))
		c.Start()
		before := c.Block(id)

		done := rewind(testkit.JSON{"before_turn": 2})
		assert.Equal(t, second, done.Field("prompt").Str)
		assert.Equal(t, afterOne, testkit.Files(t, repo))

		c.Post("/blocks/"+id+"/rewind/undo", nil).Expect(http.StatusOK)
		assert.Equal(t, afterThree, testkit.Files(t, repo))
		assert.Equal(t, before.SessionID(), c.Block(id).SessionID())
		if c.name != "gemini" || testkit.Thorough() { // it takes as long to start as the others together
			assert.True(t, ask(id, "nutmeg", []string{"walnut", "hazel", "cashew"}, nil).Contains("brazil"))
		}

		rewind(testkit.JSON{"before_turn": 2})
		assert.Equal(t, afterOne, testkit.Files(t, repo))
		dropped := []string{"hazel", "almond", "two.txt", "cashew", "brazil", "nutmeg"}
		request := ask(id, "acorn", []string{"walnut"}, dropped)
		assert.Contains(t, request.Last(mockmodel.RoleToolCall), "tee -a README")
		assert.Contains(t, request.Last(mockmodel.RoleToolResult), "made-42")
		assert.Equal(t, "pecan", request.Last(mockmodel.RoleAssistant))

		// Going on and rewinding again. Where the agent can be asked to compact, that is to after a compaction and then to before it.
		compaction := 0
		if c.name != "gemini" {
			c.succeed(id, c.script("big 100000")) // Pi compacts only what is long
			c.succeed(id, "/compact")
			compaction = len(c.Turns(id))
		}
		c.succeed(id, "The word is peanut. "+c.script("sh echo again > one.txt"))
		then := c.model.LastRequest(t)
		rewind(testkit.JSON{"before_turn": len(c.Turns(id))})
		assert.Equal(t, afterOne, testkit.Files(t, repo))
		rewind(testkit.JSON{"before_turn": 1})
		c.Post("/blocks/"+id+"/rewind/undo", nil).Expect(http.StatusOK)
		request = ask(id, "chestnut", nil, append(dropped, "peanut"))
		for _, word := range []string{"walnut", "acorn", "made-42"} {
			assert.Equal(t, then.Count(word), request.Count(word), word)
		}
		assert.Equal(t, compaction == 0, request.Contains("made-42"))
		if compaction > 0 {
			rewind(testkit.JSON{"before_turn": compaction})
			assert.True(t, ask(id, "pinenut", []string{"walnut", "acorn"}, append(dropped, "peanut", "chestnut")).Contains("made-42"))
		}
		c.Post("/blocks/"+id+"/rewind/undo", nil).Expect(http.StatusConflict)
		assert.NotContains(t, c.Events(id).Outcomes(event.TypeDivider), event.DividerContinued)
		c.Control(id, "stop")
		assert.Equal(t, c.model.Usage().Tokens(), c.Block(id).Usage.Own.Tokens(), "dropped turns count, and nothing counts twice")
		c.CheckTurns(id)
		if !testkit.Thorough() {
			return
		}

		// A fork's turns have no position in its mirror, so this rewind must find the prompt there.
		fork := c.Post("/blocks/"+id+"/fork", testkit.JSON{"after_turn": 3, "worktree": true}).Expect(http.StatusCreated).Block()
		maps.DeleteFunc(afterThree, func(path, _ string) bool { return path == "mine.txt" })
		assert.Equal(t, afterThree, testkit.Files(t, fork.Cwd))
		id = fork.ID
		rewind(testkit.JSON{"before_turn": 3, "files": false})
		request = ask(id, "coconut", []string{"walnut", "hazel"}, []string{"cashew", "brazil", "acorn"})
		assert.Equal(t, "almond", request.Last(mockmodel.RoleAssistant))
	})
}

func TestAnAgentWithNoSessionStoreIsRewoundByARecord(t *testing.T) {
	if !testkit.Thorough() {
		t.Skip("it is slow, and internal/rewind has the record of a conversation whose mirror is gone")
	}
	forEach(t, slices.DeleteFunc(subjects(), func(s subject) bool { return !s.plain() }), func(t *testing.T, c *trial) {
		id := c.NewBlock(nil)
		c.succeed(id, "The word is walnut. "+c.script("say pecan"))
		c.succeed(id, "The word is hazel. "+c.script("say almond"))
		c.Post("/blocks/"+id+"/rewind", testkit.JSON{"before_turn": 2, "files": false}).Expect(http.StatusOK)
		c.succeed(id, c.script("say noted"))
		request := c.model.LastRequest(t)
		for word, kept := range map[string]bool{"walnut": true, "pecan": true, "hazel": false, "almond": false} {
			assert.Equal(t, kept, request.Contains(word), word)
		}
		assert.Equal(t, []event.Outcome{event.DividerRewound, event.DividerContinued}, c.Events(id).Outcomes(event.TypeDivider))
	})
}
