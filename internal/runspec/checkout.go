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

// HasCopy reports whether the run works in a private copy.
func (s Spec) HasCopy() bool { return s.Copy != nil && *s.Copy }

// HasOwnTree reports whether each of its attempts gets a copy or a worktree.
func (s Spec) HasOwnTree() bool { return s.HasCopy() || s.HasWorktree() }

// treeDefaults returns defaults less whatever does not go with the spec's own choice of where it works.
func (s Spec) treeDefaults(defaults Spec) Spec {
	if s.HasCopy() || s.Worktree != nil && !*s.Worktree {
		defaults.Worktree, defaults.Branch = nil, ""
	}
	if s.HasWorktree() || s.Copy != nil && !*s.Copy {
		defaults.Copy = nil
	}
	if (s.Copy != nil || s.Worktree != nil) && !s.HasOwnTree() && !defaults.HasOwnTree() {
		defaults.Base = ""
	}
	return defaults
}

func (s Spec) checkTree() error {
	switch {
	case !s.HasCopy():
		return CheckWorktree(s.HasWorktree(), s.Base, s.Branch)
	case s.HasWorktree():
		return fault.Field("copy", "does not go with worktree")
	}
	return cmp.Or(CheckWorktree(false, "", s.Branch), checkLength("base", s.Base, maxRefName))
}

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
