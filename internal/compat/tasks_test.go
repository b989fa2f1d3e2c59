package compat

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// leaveTasks leaves a worktree that is set up, commented on and rewound; a graded batch; and a webhook that has been tested.
func leaveTasks(t *testing.T, s *testkit.Server, was *memories, receiver string) {
	project := s.NewRepository(t, "project")
	s.Git(t, project, "config", "user.name", "Person")
	s.Git(t, project, "config", "user.email", "person@example.com")
	id := was.newBlock(s, "task", testkit.JSON{"cwd": project, "worktree": true, "setup": "echo once >> prepared", "permission_mode": "bypass"})
	path := "/blocks/" + id
	s.Ask(id, "run echo walnut > first")
	s.Ask(id, "run echo hazel > second")
	s.Post(path+"/comments", testkit.JSON{"path": "first", "side": "new", "line": 1, "text": "Shell it."}).Expect(http.StatusCreated)
	s.Post(path+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)

	graded := demoBatch("say right", "say wrong")
	graded["defaults"] = testkit.JSON{"agent": "demo", "checks": []testkit.JSON{{"equals": "right"}}}
	graded["arms"] = []testkit.JSON{{"name": "here"}, {"name": "copied", "cwd": project, "copy": true}}
	batch := "/batches/" + was.create(s, "graded batch", "/batches?wait=done", graded)

	// No test of a record has this event, so nothing is sent to a port that may by then be another's.
	webhook := "/webhooks/" + s.Post("/webhooks", testkit.JSON{"url": receiver, "events": []string{"batch.paused"}}).Field("id").Str
	s.Post(webhook+"/test", nil).Expect(http.StatusOK)

	for _, each := range []string{path + "/turns", path + "/comments", path + "/diff?turn=2", path + "/git", batch + "/report", "/webhooks", webhook + "/deliveries"} {
		was.noteReply(s, each)
	}
}

// finishTasks takes up what leaveTasks left, in a release that had it.
func finishTasks(t *testing.T, s *testkit.Server, was *memories) {
	id, had := was.IDs["task"]
	if !had {
		return
	}
	path, project := "/blocks/"+id, filepath.Join(s.Dir, "project")
	s.Post(path+"/rewind/undo", nil).Expect(http.StatusOK)
	assert.Contains(t, s.Ask(id, "recall").Text, "hazel")
	s.Post(path+"/merge", nil).Expect(http.StatusOK)
	require.Equal(t, "walnut\nhazel\nonce", s.Git(t, project, "show", "main:first", "main:second", "main:prepared"))
	s.Delete(path).Expect(http.StatusNoContent)
	s.Delete("/batches/" + was.IDs["graded batch"]).Expect(http.StatusNoContent)
}
