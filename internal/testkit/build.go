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

// Binary returns the path of Belay, built from the working tree: with the race detector if Racing.
// With BELAY_TEST_RELEASE=1 it returns the release instead, so that the two can be compared.
func Binary(t testing.TB) string {
	t.Helper()
	if os.Getenv("BELAY_TEST_RELEASE") == "1" {
		return ReleaseBinary(t)
	}
	path, err := belayBinary()
	require.NoError(t, err)
	return path
}

// Thorough reports whether BELAY_TEST_THOROUGH=1 asks for what would take too long on every change.
func Thorough() bool { return os.Getenv("BELAY_TEST_THOROUGH") == "1" }

// ScriptedBinary returns the path of the scripted CLI.
func ScriptedBinary(t testing.TB) string {
	t.Helper()
	path, err := scriptedBinary()
	require.NoError(t, err)
	return path
}

// Racing reports whether servers have the race detector: in a Thorough test that has it itself.
func Racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && Thorough() && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build always writes to the same path, so that every package's tests share one link.
func build(name, pkg string, race bool) (string, error) {
	folder := fmt.Sprintf("%.6x-race-%t", sha256.Sum256([]byte(Root())), race)
	path, err := inCache(folder, name, func(path string) error {
		return runIn(Root(), "go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", path, pkg)
	})
	if err != nil {
		return "", err
	}
	return path, noteSources()
}

// inCache returns the path of a file in the user's cache, once update has had it to itself.
func inCache(folder, name string, update func(path string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "belay-tests", folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return path, update(path)
}

func runIn(dir, program string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("running %s: %w\n%s", cmd, err, output)
	}
	return nil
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
