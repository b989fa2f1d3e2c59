package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
)

func TestAnAttachedFileStaysUntilTheLastForkThatHasItIsDeleted(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	original := s.NewBlock(nil)
	dir := filepath.Join(s.DataDir, "attachments", original)
	attach := func(id, content string) {
		s.Post("/blocks/"+id+"/messages?wait=true", withFile("notes.txt", content)).Expect(http.StatusOK)
	}
	forkOf := func(id string) string {
		return s.Post("/blocks/"+id+"/fork", testkit.JSON{}).Expect(http.StatusCreated).Block().ID
	}
	deleteAndKeep := func(id string, contents ...string) {
		s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
		testkit.WaitFor(t, "its own files to go", func() bool {
			left, _ := os.ReadDir(dir)
			return len(left) <= len(contents)
		})
		assert.ElementsMatch(t, contents, slices.Collect(maps.Values(filesBelow(t, dir))))
	}

	attach(original, "shared")
	fork := forkOf(original)
	second := forkOf(fork)
	attach(original, "the original's")
	attach(fork, "the fork's")
	processes := s.ScriptedProcesses(t)
	assert.Contains(t, strings.Join(processes[len(processes)-1].Args, " "), "Read(/"+dir+"/", "the fork may read them unasked")

	other := s.Post("/blocks/"+fork+"/fork", testkit.JSON{"agent": "demo"}).Expect(http.StatusCreated).Block().ID
	s.Ask(other, "say hello")
	told := strings.Join(slices.Collect(maps.Values(filesBelow(t, filepath.Join(s.Home, ".local/state/belay-demo")))), "")
	for path, content := range filesBelow(t, dir) {
		assert.Equal(t, content != "the original's", strings.Contains(told, path), "whether another agent's record has the path of %s", content)
	}
	s.Delete("/blocks/" + other).Expect(http.StatusNoContent)

	deleteAndKeep(original, "shared", "the fork's")
	deleteAndKeep(fork, "shared")
	s.Delete("/blocks/" + second).Expect(http.StatusNoContent)
	testkit.WaitForRemoval(t, dir)
}
