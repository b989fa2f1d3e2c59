package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestTurnsAreShownRewoundAndForkedOnAWorker(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
	w := s.StartScriptedWorker("far")
	repo := w.NewRepository(t, "repo")
	id := s.NewBlock(testkit.JSON{"agent": "demo", "worker": "far", "cwd": repo, "permission_mode": "bypass"})
	path := "/blocks/" + id
	s.Ask(id, "run seq 3 > walnut")
	afterOne := testkit.Files(t, repo)
	const second = "run mv walnut hazel; echo 4 >> hazel; rm README"
	s.Post(path+"/messages?wait=true", testkit.JSON{"text": second, "attachments": []testkit.JSON{{"name": "a.txt", "data": []byte("attached")}}})
	afterTwo := testkit.Files(t, repo)

	assert.Equal(t, struct{ Files, Additions, Deletions int }{2, 1, 1}, *s.Turns(id)[1].Changes)
	diff := s.Get(path + "/diff?turn=2").Expect(http.StatusOK)
	assert.JSONEq(t, `[["README","deleted"],["hazel","renamed"]]`, diff.Field("files.#.[path,status]").Raw)
	assert.Contains(t, diff.Field("files.1.patch").Str, " 3\n+4\n")
	assert.JSONEq(t, `["1","2","3"]`, s.Get(path+"/diff/lines?turn=2&side=old&path=hazel").Field("lines").Raw)

	for _, bad := range []struct {
		path   string
		body   testkit.JSON
		status int
		detail string
	}{
		{"/rewind", testkit.JSON{}, 422, "before_turn"},
		{"/rewind", testkit.JSON{"before_turn": 0}, 422, "before_turn"},
		{"/rewind", testkit.JSON{"before_turn": 3}, 404, "no turn 3"},
		{"/rewind", testkit.JSON{"before_turn": 1, "files": false, "conversation": false}, 422, "nothing to rewind"},
		{"/rewind/undo", nil, 409, "no rewind to undo"},
		{"/fork", testkit.JSON{"after_turn": 0}, 422, "after_turn"},
		{"/fork", testkit.JSON{"after_turn": 3}, 404, "no turn 3"},
	} {
		assert.Contains(t, s.Post(path+bad.path, bad.body).Problem(bad.status).Detail, bad.detail, bad)
	}
	for query, status := range map[string]int{"turn=3": 404, "turn=0": 422, "turn=x": 422, "turn=1&against=base": 422} {
		s.Get(path + "/diff?" + query).Problem(status)
	}
	testkit.WriteFile(t, repo+"/README", "mine")
	assert.JSONEq(t, `["README"]`, s.Post(path+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusConflict).Field("files").Raw)
	require.NoError(t, os.Remove(repo+"/README"))

	done := s.Post(path+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)
	assert.Equal(t, afterOne, testkit.Files(t, repo))
	assert.Equal(t, second, done.Field("prompt").Str)
	assert.Equal(t, "attached", string(s.Get("/blobs/"+filepath.Base(done.Field("attachments.0.url").Str)).Body))
	divider := s.Events(id).OfType(event.TypeDivider)[0]
	assert.Equal(t, &event.Rewind{BeforeTurn: 2, Conversation: true, Files: true, FirstSeq: s.Turns(id)[1].FirstSeq}, divider.Rewind)
	assert.Equal(t, "You have said:\n\n> run seq 3 > walnut", s.Ask(id, "recall").Text)

	fork := s.Post(path+"/fork", testkit.JSON{"after_turn": 2, "worktree": true, "agent": "claude", "permission_mode": "default"}).Expect(http.StatusCreated).Block()
	assert.Equal(t, afterTwo, testkit.Files(t, fork.Cwd))
	s.Ask(fork.ID, "say on")
	assert.Equal(t, []event.Outcome{event.DividerContinued}, s.Events(fork.ID).Outcomes(event.TypeDivider))

	s.Delete("/blocks/" + fork.ID + "?worktree=discard").Expect(http.StatusNoContent)
	s.Delete(path).Expect(http.StatusNoContent)
	testkit.WaitFor(t, "the snapshots to go", func() bool {
		left, _ := filepath.Glob(w.DataDir + "/snapshots/turns-*")
		return len(left) == 0
	})
}

// A stand-in for git has the server killed at each of the times that a rewind runs it. The last is between removing files and writing them.
func TestARewindThatIsKilledIsAbsent(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	repo := s.NewRepository(t, "repo")
	fuse, reached := filepath.Join(s.Dir, "fuse"), filepath.Join(s.Dir, "reached")
	s.Intercept(t, "git", fmt.Sprintf(`if [ -e %[1]s ]; then
	left=$(($(cat %[1]s) - 1))
	echo $left > %[1]s
	[ $left = 0 ] && rm %[1]s && touch %[2]s && exec sleep 600
fi`, fuse, reached))
	s.Start()
	id := s.NewBlock(testkit.JSON{"cwd": repo, "permission_mode": "bypass"})
	s.Ask(id, "say walnut")
	afterOne := testkit.Files(t, repo)
	s.Ask(id, "run echo x > hazel; rm README")
	afterTwo, before := testkit.Files(t, repo), s.Control(id, "stop")

	sawHalf := false
	for step := 1; !sawHalf; step++ {
		testkit.WriteFile(t, fuse, fmt.Sprint(step))
		answered := s.PostAside("/blocks/"+id+"/rewind", testkit.JSON{"before_turn": 2})
		testkit.WaitForFile(t, reached)
		require.NoError(t, os.Remove(reached))
		sawHalf = len(testkit.Files(t, repo)) == 0
		s.Kill9()
		require.Zero(t, (<-answered).Status)
		s.Start()
		assert.Equal(t, afterTwo, testkit.Files(t, repo), "step %d", step)
		assert.Equal(t, before.SessionID(), s.Block(id).SessionID())
		assert.Empty(t, s.Events(id).OfType(event.TypeDivider))
	}
	s.Post("/blocks/"+id+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)
	assert.Equal(t, afterOne, testkit.Files(t, repo))
}
