package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// The browser's tests tell the same story on the server's own machine.
func TestCurlTakesATaskThroughTwoRealAgentsToTheMainBranch(t *testing.T) {
	t.Parallel()
	t.Run("worker", func(t *testing.T) {
		t.Parallel()
		model := mockmodel.Start(t)
		s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
		w := s.NewWorker("box")
		w.UseClaude(t, model.URL)
		w.UseCodex(t, model.URL)
		w.Start()
		landWithCurl(t, s, model, w.Name, w.DataDir)
	})
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		if !testkit.Thorough() {
			t.Skip("only in a thorough run")
		}
		model := mockmodel.Start(t)
		s := testkit.NewServer(t)
		s.UseClaude(t, model.URL)
		s.UseCodex(t, model.URL)
		s.Start()
		landWithCurl(t, s, model, "", s.DataDir)
	})
}

func landWithCurl(t *testing.T, s *testkit.Server, model *mockmodel.Server, worker, dataDir string) {
	repository := s.NewRepository(t, "shop")
	setIdentity(t, s, repository)
	configureProject(t, repository, `setup = 'cp .env deps'`)
	for name, text := range map[string]string{
		"shop.conf": "currency = EUR\nshipping = 5\n", ".gitignore": ".env\ndeps\n", ".worktreeinclude": ".env\n", ".env": "tax = 19\n",
	} {
		testkit.WriteFile(t, filepath.Join(repository, name), text)
	}
	s.Git(t, repository, "add", ".")
	s.Git(t, repository, "commit", "--message=Shop")
	testkit.WriteFile(t, filepath.Join(repository, "README"), "the person's own\n")
	model.When("Make shipping free", `[[sh printf 'currency = EUR\nshipping = 0\n' | cat - deps >shop.conf ;; say Free.]]`)
	model.When("Make it 21.", `[[sh printf 'currency = EUR\nshipping = 0\ntax = 21\n' >shop.conf ;; say Changed.]]`)
	model.When("Resolve the conflict", `[[sh printf 'currency = USD\nshipping = 0\ntax = 21\n' >shop.conf ;; say Resolved.]]`)

	_, script, _ := strings.Cut(testkit.ReadFile(t, "testdata", "task.sh"), "\n\n")
	runExample(t, s, script, repository, "WORKER="+worker)

	assert.Equal(t, 1, model.LastRequest(t).Count("shop.conf:2 (old side: the code before your changes)\n```\nshipping = 5\n```\nWhy not five?"))
	assert.Equal(t, "the person's own", textOf(t, repository, "README"))
	s.WaitNoWorkspaces(repository)
	testkit.WaitFor(t, "the last of its host's files", func() bool {
		worktrees, _ := os.ReadDir(filepath.Join(dataDir, "worktrees"))
		snapshots, _ := os.ReadDir(filepath.Join(dataDir, "snapshots"))
		return len(worktrees)+len(snapshots) == 0
	})
}
