package testkit

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Release is the commit of the latest release.
const Release = "33fdd06"

var releaseBinary = sync.OnceValues(func() (string, error) { return inCache(Release, "belay", buildRelease) })

// ReleaseBinary returns the path of the latest release, built once from git's history.
// It skips the test in a checkout that lacks the commit.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	if runIn(Root(), "git", "cat-file", "-e", Release+"^{commit}") != nil {
		Skip(t, "the release %s is not in this checkout's history: `git fetch --unshallow` gets it", Release)
	}
	path, err := releaseBinary()
	require.NoError(t, err)
	return path
}

func buildRelease(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	source, err := os.MkdirTemp(filepath.Dir(path), "source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := runIn(Root(), "git", "archive", "--output", filepath.Join(source, "source.tar"), Release); err != nil {
		return err
	}
	if err := runIn(source, "tar", "-xf", "source.tar"); err != nil {
		return err
	}
	if err := runIn(source, "go", "build", "-buildvcs=false", "-o", "belay", "./cmd/server"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(source, "belay"), path) // so that a build which was cut leaves nothing there
}
