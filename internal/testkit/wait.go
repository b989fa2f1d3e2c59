package testkit

import (
	"os"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, since a CLI starts slowly on a busy machine.
const Patience = 90 * time.Second

// WaitFor waits until condition holds, and otherwise fails the test, saying what it waited for.
func WaitFor(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !eventually(Patience, condition) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// WaitForFile waits until a file exists.
func WaitForFile(t testing.TB, path string) {
	t.Helper()
	WaitFor(t, path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// WaitForRemoval waits until nothing is at a path.
func WaitForRemoval(t testing.TB, path string) {
	t.Helper()
	WaitFor(t, "the removal of "+path, func() bool {
		_, err := os.Lstat(path)
		return os.IsNotExist(err)
	})
}

func eventually(limit time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 25*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
