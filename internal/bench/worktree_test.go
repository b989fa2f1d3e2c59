package bench

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// BenchmarkWorktree makes sessions with worktrees of 10,000 files and an included one.
// Its baseline is git worktree add in the same repository. The two take turns, and their medians are compared.
func BenchmarkWorktree(b *testing.B) {
	const files, rounds = 10_000, 5
	s := testkit.StartServer(b)
	repository := s.NewRepository(b, "app")
	for n := range files {
		testkit.WriteFile(b, filepath.Join(repository, fmt.Sprintf("package%d/file%d.go", n/50, n)), strings.Repeat(fmt.Sprintf("// a line of file %d\n", n), 100))
	}
	for _, name := range []string{".gitignore", ".worktreeinclude", ".env"} {
		testkit.WriteFile(b, filepath.Join(repository, name), ".env\n")
	}
	s.Git(b, repository, "add", ".")
	s.Git(b, repository, "-c", "gc.auto=0", "commit", "--quiet", "--message=Files")
	s.Git(b, repository, "gc", "--quiet")

	var git, belay []time.Duration
	for round := range rounds {
		name := fmt.Sprint("plain", round)
		began := time.Now()
		s.Git(b, repository, "worktree", "add", "--quiet", "-b", name, filepath.Join(s.Dir, name))
		git = append(git, time.Since(began))

		began = time.Now()
		made := s.Post("/blocks", testkit.JSON{"agent": "demo", "cwd": repository, "worktree": true}).Expect(http.StatusCreated)
		belay = append(belay, time.Since(began))
		require.FileExists(b, filepath.Join(made.Block().Cwd, ".env"))
	}
	slices.Sort(git)
	slices.Sort(belay)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(git[rounds/2].Milliseconds()), "git-ms")
	b.ReportMetric(float64(belay[rounds/2].Milliseconds()), "belay-ms")
	b.ReportMetric(float64(belay[rounds/2])/float64(git[rounds/2]), "x-git")
}
