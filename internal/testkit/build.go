package testkit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Each program is built once per test binary.
var (
	belayBinary    = sync.OnceValues(func() (string, error) { return build("belay", "./cmd/server", Racing()) })
	scriptedBinary = sync.OnceValues(func() (string, error) { return build("scripted", "./internal/testkit/scripted", false) })
)

// Binary returns the path of Belay, built from the working tree: with the race detector if the test was.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := belayBinary()
	require.NoError(t, err)
	return path
}

// ScriptedBinary returns the path of the scripted CLI.
func ScriptedBinary(t testing.TB) string {
	t.Helper()
	path, err := scriptedBinary()
	require.NoError(t, err)
	return path
}

// Racing reports whether the test runs under the race detector.
func Racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build always writes to the same path, so that every package's tests share one link.
func build(name, pkg string, race bool) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "belay-tests", fmt.Sprintf("%.6x-race-%t", sha256.Sum256([]byte(Root())), race))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	cmd := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", path, pkg)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return path, noteSources()
}

// noteSources looks at every source file. go test caches a result until a file
// that the test looked at changes, and cannot see what the compiler read.
func noteSources() error {
	return filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != Root() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
}
