package keeper

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc/ptable"
)

// hasSpares is true since a subreaper with no child knows that its job has left nothing.
const hasSpares = true

// Executable returns a path that executes this binary, even after it has been replaced or deleted.
func Executable() (string, error) { return "/proc/self/exe", nil }

// becomeKeeper makes every orphaned descendant a child of this process.
func becomeKeeper() error {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // ps would show "exe"
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// commandAttributes lets a command clean up even if keeper and server are
// killed together. The signal follows the forking thread, which during init is the main one.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// killRemaining kills what is left of the tree, and reports whether there was
// anything. It signals only the keeper's own unreaped children, whose pids
// cannot change hands; their children are adopted, and die in the next round.
func killRemaining(_ record, hasChildren bool) bool {
	if hasChildren {
		for _, pid := range ptable.OwnChildren() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return hasChildren
}
