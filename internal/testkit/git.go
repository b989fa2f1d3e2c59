package testkit

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Git runs git in a directory, and returns what it printed. It skips the test if there is no git.
func (s *Sandbox) Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		Skip(t, "git is not installed")
	}
	cmd := s.Exec(t, "git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

// NewRepository makes a repository below Dir, with one commit, of README, and returns its path.
func (s *Sandbox) NewRepository(t testing.TB, name string) string {
	t.Helper()
	dir := s.Mkdir(t, name)
	WriteFile(t, filepath.Join(dir, "README"), name+"\n")
	s.Git(t, dir, "init", "--quiet", "--template=", "--initial-branch=main")
	s.Git(t, dir, "add", ".")
	s.Git(t, dir, "commit", "--quiet", "--message=First")
	return dir
}

// WaitNoWorkspaces waits until the server has no worktree or snapshot on disk,
// and a repository from NewRepository has no trace of one.
func (s *Server) WaitNoWorkspaces(repository string) {
	s.t.Helper()
	var left []string
	eventually(Patience/3, func() bool {
		left = strings.Fields(s.Git(s.t, repository, "for-each-ref", "--format=%(refname)", "refs/heads/belay"))
		for _, dir := range []string{s.DataDir + "/worktrees", s.DataDir + "/snapshots", repository + "/.git/worktrees"} {
			found, _ := filepath.Glob(filepath.Join(dir, "*"))
			left = append(left, found...)
		}
		// This one is no block's: it is where diffs without a snapshot do their work.
		left = slices.DeleteFunc(left, func(path string) bool { return path == s.DataDir+"/snapshots/none" })
		return len(left) == 0
	})
	assert.Empty(s.t, left, "what is left of deleted blocks' workspaces")
}

// Files describes everything below a directory but its .git, by path: a file's content, after its
// permissions unless those are the usual; a link's target; or that a directory is empty.
func Files(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		switch {
		case err != nil || path == dir:
			return err
		case name == ".git" && info.IsDir():
			return fs.SkipDir
		case name == ".git":
		case info.IsDir():
			if entries, _ := os.ReadDir(path); len(entries) == 0 {
				files[name] = "an empty directory"
			}
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			files[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(path)
			if files[name] = string(content); info.Mode().Perm()&0o744 != 0o644 {
				files[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), content)
			}
			return err
		}
		return nil
	}))
	return files
}
