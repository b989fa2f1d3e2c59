package placement

import (
	"github.com/belay/belay/internal/fault"
)

// Checkout says which files a new block works on. Its zero value means those in its directory.
type Checkout struct {
	Worktree bool   `json:"worktree,omitempty" doc:"Work in a new git worktree, on a new branch."`
	Base     string `json:"base,omitempty" maxLength:"200" doc:"The branch or commit that the worktree is cut from. By default, what cwd has checked out."`
	Branch   string `json:"branch,omitempty" maxLength:"200" doc:"The worktree's branch, which must not exist. By default belay/ID."`
}

// Check refuses fields that do not go together.
func (c Checkout) Check() error {
	switch {
	case c.Worktree:
		return nil
	case c.Base != "":
		return fault.Field("base", "needs worktree: true")
	case c.Branch != "":
		return fault.Field("branch", "needs worktree: true")
	}
	return nil
}
