package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// The page's shell examples run as one script. Their comments are what they print.
func TestTheAPIPagesExamplesRun(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "api.md"))
	require.NoError(t, err)
	var script strings.Builder
	for _, example := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		script.WriteString(example[1])
	}
	s := testkit.StartServer(t)
	runExample(t, s, script.String(), s.Work)
}

// runExample runs a script that has belay, curl, jq and the server's URL, and checks that it prints its comments.
func runExample(t *testing.T, s *testkit.Server, script, dir string, env ...string) {
	t.Helper()
	var want strings.Builder
	for line := range strings.Lines(script) {
		if printed, ok := strings.CutPrefix(line, "# "); ok {
			want.WriteString(printed)
		}
	}
	require.NotEmpty(t, want.String())

	require.NoError(t, os.Symlink(testkit.Binary(t), filepath.Join(s.Bin, "belay")))
	for _, name := range []string{"curl", "jq"} {
		path, err := exec.LookPath(name)
		if err != nil {
			testkit.Skip(t, "%s is not installed: `make test` installs it", name)
		}
		require.NoError(t, os.Symlink(path, filepath.Join(s.Bin, name)))
	}
	shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	shell.Dir, shell.Env = dir, slices.Concat(s.Environ(), env, []string{"URL=" + s.URL, "BELAY_DATA_DIR=" + s.DataDir})
	got, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", got)
	assert.Equal(t, want.String(), string(got))
}

func TestTheDocsLinkToWhatExists(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	require.NoError(t, err)
	for _, path := range append(pages, filepath.Join(testkit.Root(), "README.md")) {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`).FindAllStringSubmatch(string(page), -1) {
			assert.FileExists(t, filepath.Join(filepath.Dir(path), link[1]), "linked from %s", filepath.Base(path))
		}
	}
}
