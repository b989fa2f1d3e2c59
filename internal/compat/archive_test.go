package compat

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// A data directory names its worktrees and projects by their absolute paths, so
// it is opened where it was recorded. Its name is added to this.
const placePrefix = "/tmp/belay-record-"

// serverInPlace returns a server in the empty place of an archive, once no other test is using that.
func serverInPlace(t *testing.T, archive string) *testkit.Server {
	t.Helper()
	place := placePrefix + archive
	lock := flock.New(place+".lock", flock.SetPermissions(0o644))
	require.NoError(t, lock.Lock())
	t.Cleanup(func() { _ = lock.Close() })
	require.NoError(t, os.RemoveAll(place))
	require.NoError(t, os.Mkdir(place, 0o700))
	s := testkit.NewServerIn(t, place)
	if s.Dir != place {
		testkit.Skip(t, "the records need a /tmp that is no symbolic link")
	}
	s.Env["BELAY_TOKEN"] = "a-made-up-token-for-the-records"
	return s
}

// pack archives a stopped server's database, and some files and directories of its sandbox.
func pack(t *testing.T, s *testkit.Server, archive string, paths ...string) {
	t.Helper()
	staging := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(staging, "data"), 0o700))
	s.OpenDatabase().MustExec(`VACUUM INTO ?`, filepath.Join(staging, "data", "belay.db"))
	for _, path := range paths {
		from, to := filepath.Join(s.Dir, path), filepath.Join(staging, path)
		if content, err := os.ReadFile(from); err == nil {
			testkit.WriteFile(t, to, string(content))
		} else {
			require.NoError(t, os.CopyFS(to, os.DirFS(from)))
		}
	}
	writeZip(t, archive, staging)
}

// writeZip archives a directory, which must not name the checkout or its tools.
func writeZip(t *testing.T, archive, dir string) {
	t.Helper()
	for _, private := range []string{testkit.Root(), "node_modules/"} {
		require.Empty(t, filesWith(t, dir, private), "the files that hold %q", private)
	}
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	require.NoError(t, writer.AddFS(os.DirFS(dir)))
	require.NoError(t, writer.Close())
	testkit.WriteFile(t, archive, zipped.String())
}

// filesWith returns the files below dir that hold a text.
func filesWith(t *testing.T, dir, text string) (found []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

func openZip(t *testing.T, path string) fs.FS {
	t.Helper()
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = archive.Close() })
	return archive
}

// unpack returns a server, yet to be started, on one of a release's archives, and what the release said of it.
func unpack(t *testing.T, release, archive string) (*testkit.Server, memories) {
	t.Helper()
	s := serverInPlace(t, archive)
	require.NoError(t, os.CopyFS(s.Dir, openZip(t, filepath.Join(release, archive+".zip"))))
	said, err := fs.ReadFile(openZip(t, filepath.Join(release, "memories.zip")), archive+".json")
	require.NoError(t, err)
	var was memories
	require.NoError(t, json.Unmarshal(said, &was))
	return s, was
}

// forEachRelease runs a test on the folder of each record but the first, which has a form of its own.
func forEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	t.Parallel()
	archives, err := filepath.Glob("testdata/*/crashed.zip")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		release := filepath.Dir(archive)
		t.Run(filepath.Base(release), func(t *testing.T) { test(t, release) })
	}
}
