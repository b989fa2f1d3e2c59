package testkit

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// WriteFile writes a private file, and the directories above it.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// WriteScript is WriteFile for a shell script that can be run.
func WriteScript(t testing.TB, path, script string) {
	t.Helper()
	WriteFile(t, path, "#!/bin/sh\n"+script+"\n")
	require.NoError(t, os.Chmod(path, 0o700))
}

// ReadFile returns the content of the file at some joined parts of a path.
func ReadFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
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
