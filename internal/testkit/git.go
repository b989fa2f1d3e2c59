package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// NeedGit skips the test if there is no git.
func NeedGit(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		Skip(t, "git is not installed")
	}
}

// RunIsolated is the TestMain of a package whose code starts git or agents itself, and not through a Server.
// The test binary gets a scratch home, an identity for git, and of the contributor's environment only PATH and the tests' own switches.
func RunIsolated(m *testing.M) {
	home, err := os.MkdirTemp("", "belay")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	env := map[string]string{
		"HOME": home, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "Test", "GIT_COMMITTER_EMAIL": "test@example.com",
	}
	for _, name := range []string{"PATH", "BELAY_TEST_ALL", "BELAY_TEST_THOROUGH"} {
		env[name] = os.Getenv(name)
	}
	os.Clearenv()
	for name, value := range env {
		_ = os.Setenv(name, value) // each is valid
	}
	m.Run()
}

// Git runs git in a directory, and returns what it printed. It skips the test if there is no git.
func (s *Sandbox) Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	NeedGit(t)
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
		// This one is no block's: the first release's diffs worked there.
		left = slices.DeleteFunc(left, func(path string) bool { return path == s.DataDir+"/snapshots/none" })
		return len(left) == 0
	})
	assert.Empty(s.t, left, "what is left of deleted blocks' workspaces")
}
