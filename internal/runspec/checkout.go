package runspec

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const (
	maxRefName = 200
	maxSetup   = 16 << 10
)

// HasWorktree reports whether the run works in a worktree of its own.
func (s Spec) HasWorktree() bool { return s.Worktree != nil && *s.Worktree }

// CheckWorktree refuses a base or a branch that is too long, or has no worktree to apply to.
func CheckWorktree(worktree bool, base, branch string) error {
	switch {
	case !worktree && base != "":
		return fault.Field("base", "needs worktree: true")
	case !worktree && branch != "":
		return fault.Field("branch", "needs worktree: true")
	}
	return cmp.Or(checkLength("base", base, maxRefName), checkLength("branch", branch, maxRefName))
}

// CheckSetup refuses a command that could not be given to a shell.
func CheckSetup(command string) error {
	if strings.ContainsRune(command, 0) {
		return fault.Field("setup", "it holds a NUL character")
	}
	return checkLength("setup", command, maxSetup)
}
