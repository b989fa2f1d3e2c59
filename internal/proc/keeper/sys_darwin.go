package keeper

import (
	"os"
	"syscall"
)

const hasSpares = false

// Executable returns a path that executes this binary.
func Executable() (string, error) { return os.Executable() }

// becomeKeeper has nothing to do: macOS has no subreapers.
func becomeKeeper() error { return nil }

func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// killRemaining kills what the process table shows of the tree, and reports whether there was anything.
func killRemaining(r record, hasChildren bool) bool {
	found, _ := newHunt([]record{r}).kill()
	return hasChildren || len(found) > 0
}
