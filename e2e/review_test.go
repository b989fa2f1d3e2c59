package e2e

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
)

func TestCommentsFollowTheirLinesAndAreSentOnce(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "project")
	b := s.Block(s.NewBlock(testkit.JSON{"agent": "demo", "cwd": repository, "worktree": true}))
	block := "/blocks/" + b.ID
	write := func(text string) { testkit.WriteFile(t, filepath.Join(b.Cwd, "README"), text) }
	write("one\ntwo\nthree\n")

	assert.Equal(t, `["README"]`, s.Get(block+"/diff?against=base").Field("files.#.path").Raw)
	assert.JSONEq(t, `{"from":2,"lines":["two","three"],"total":3}`, string(s.Get(block+"/diff/lines?path=README&from=2&to=9").Body))
	assert.True(t, s.Get(block+"/git").Field("dirty").Bool())
	assert.EqualValues(t, 3, s.Get(block).Field("git.additions").Int())

	comment := func(side string, line int, text string) testkit.Response {
		return s.Post(block+"/comments", testkit.JSON{"path": "README", "side": side, "line": line, "text": text})
	}
	comment("old", 1, "Why did this go?").Expect(http.StatusCreated)
	changing := comment("new", 2, "Rename this").Expect(http.StatusCreated).Field("id").String()
	comment("new", 3, "$(touch x) `is text`").Expect(http.StatusCreated)
	s.Delete(block + "/comments/" + comment("new", 1, "Never mind").Field("id").String()).Expect(http.StatusNoContent)
	s.Patch(block+"/comments/"+changing, testkit.JSON{"text": "Name this better"}).Expect(http.StatusOK)
	for _, bad := range []testkit.JSON{
		{"path": "README", "line": 4, "text": "x"}, {"path": "README", "line": 2, "end_line": 1, "text": "x"}, {"path": "README", "line": 1, "text": " "},
		{"path": "missing", "line": 1, "text": "x"}, {"path": "../project/README", "line": 1, "text": "x"}, {"path": ".git", "line": 1, "text": "x"},
	} {
		s.Post(block+"/comments", bad).Problem(http.StatusUnprocessableEntity)
	}

	write("zero\none\n2\nthree\n")
	s.Restart()
	listed := s.Get(block + "/comments")
	assert.Equal(t, `[false,true,false]`, listed.Field("comments.#.outdated").Raw)
	assert.Equal(t, `[1,2,4]`, listed.Field("comments.#.line").Raw)

	later := s.Post(block+"/messages", testkit.JSON{"comments": true, "not_before": time.Now().Add(time.Hour)}).Message()
	s.Delete(block + "/messages/" + later.ID).Expect(http.StatusNoContent)
	send := testkit.JSON{"id": "once", "comments": true, "text": "say Done"}
	sent := s.Post(block+"/messages?wait=true", send).Expect(http.StatusOK).Field("text").String()
	assert.Contains(t, sent, "README:1 (old side: the code before your changes)\n```\nproject\n```\nWhy did this go?")
	assert.Contains(t, sent, "README:2 (new side; outdated: these lines have changed since)\n```\ntwo\n```\nName this better")
	assert.Contains(t, sent, "README:4 (new side)\n```\nthree\n```\n$(touch x) `is text`")
	assert.NotContains(t, sent, "Never mind")
	assert.Contains(t, s.Ask(b.ID, "recall").Text, "Name this better", "the agent has them")

	assert.Equal(t, sent, s.Post(block+"/messages", send).Field("text").String(), "a retry is the same message")
	assert.Equal(t, `[true,true,true]`, s.Get(block+"/comments").Field("comments.#.sent").Raw)
	s.Post(block+"/messages", testkit.JSON{"comments": true}).Problem(http.StatusUnprocessableEntity)
	s.Patch(block+"/comments/"+changing, testkit.JSON{"text": "Too late"}).Problem(http.StatusConflict)
}
