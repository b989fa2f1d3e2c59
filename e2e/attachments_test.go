package e2e

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func withFile(name, content string) testkit.JSON {
	return testkit.JSON{"text": "say got it", "attachments": []testkit.JSON{{"name": name, "data": []byte(content)}}}
}

func TestAnAttachedFileGoesToItsAgentsMachineAndLeavesWithItsBlock(t *testing.T) {
	t.Parallel()
	s, _ := startCluster(t)
	w := s.NewWorker("w")
	w.Start()
	id := s.NewBlock(testkit.JSON{"agent": "demo", "worker": w.Name, "cwd": w.Work})

	for _, content := range []string{"a,b\r\n1,2\r\n", "a second file of that name"} {
		assert.Equal(t, event.StatusOK, s.Post("/blocks/"+id+"/messages?wait=true", withFile("données 1.csv", content)).Message().Result.Status)
	}
	dir := filepath.Join(w.DataDir, "attachments", id)
	assert.ElementsMatch(t, []string{"a,b\r\n1,2\r\n", "a second file of that name"}, slices.Collect(maps.Values(filesBelow(t, dir))))
	assert.Empty(t, filesBelow(t, w.Work))

	s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
	testkit.WaitForRemoval(t, dir)
}

func TestABadAttachmentIsRefusedAndTheSessionGoesOn(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	for _, name := range []string{"../up.txt", `a\..\..\up.txt`, "two\nlines", "nul\x00", strings.Repeat("n", 256)} {
		assert.Contains(t, s.Post("/blocks/"+id+"/messages", withFile(name, "x")).Problem(http.StatusUnprocessableEntity).Detail, "attachments[0].name")
	}
	for name, content := range map[string]string{"report" + strings.Repeat("n", 256): "x", "report.txt": ""} {
		assert.Contains(t, s.Post("/blocks/"+id+"/messages", withFile(name, content)).Problem(http.StatusUnprocessableEntity).Detail, `"report`)
	}
	assert.Empty(t, s.Messages(id))

	for _, name := range []string{"", ".", "/etc/passwd", strings.Repeat("é", 255)} {
		assert.Equal(t, event.StatusOK, s.Post("/blocks/"+id+"/messages?wait=true", withFile(name, "x")).Message().Result.Status, name)
	}
}
