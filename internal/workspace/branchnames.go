package workspace

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// unfitBranch has the rules of git check-ref-format, and then the names that git would take for something else.
var unfitBranch = regexp.MustCompile(`(^|/)([./]|$)|\.(lock/|lock$|\.|$)|[\x00- \x7f~^:?*[\\]|@\{` + `|^(-|refs/|HEAD$|@$)`)

// BranchNames is some of a repository's branches, in order.
type BranchNames []string

// BranchNames returns all the branches of the repository that holds dir.
func (m *Manager) BranchNames(ctx context.Context, worker, dir string) (BranchNames, error) {
	host, err := m.hosts.Host(worker)
	if err != nil {
		return nil, err
	}
	return git{host: host, dir: dir}.branchNames(ctx, headsPrefix)
}

func (g git) branchNames(ctx context.Context, pattern string) (BranchNames, error) {
	listed, err := g.run(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", pattern)
	return slices.Sorted(strings.SplitSeq(listed, "\n")), err
}

// CheckNew refuses a name that a new branch could not have beside these.
func (names BranchNames) CheckNew(name string) error {
	if err := checkBranchName(name); err != nil {
		return err
	}
	return names.checkFree(name)
}

func checkBranchName(name string) error {
	if unfitBranch.MatchString(name) {
		return fault.Field("branch", "%q is not a valid branch name", name)
	}
	return nil
}

// checkBranchFree is checkFree for the branches as they are now.
func (g git) checkBranchFree(ctx context.Context, name string) error {
	top, _, _ := strings.Cut(name, "/")
	names, err := g.branchNames(ctx, headsPrefix+top)
	if err != nil {
		return err
	}
	return names.checkFree(name)
}

// checkFree refuses a name that a branch has, or that cannot be beside one, as fix and fix/typo cannot.
func (names BranchNames) checkFree(name string) error {
	beside := func(other string) error {
		return fault.New(fault.Conflict, codeBranchExists, "branch: git cannot have %s beside the branch %s; choose another name", name, other)
	}
	if names.has(name) {
		return fault.New(fault.Conflict, codeBranchExists, "branch: %s exists already; choose another name, or give it as the base", name)
	}
	if i, _ := slices.BinarySearch(names, name+"/"); i < len(names) && strings.HasPrefix(names[i], name+"/") {
		return beside(names[i])
	}
	for end, char := range name {
		if char == '/' && names.has(name[:end]) {
			return beside(name[:end])
		}
	}
	return nil
}

func (names BranchNames) has(name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}
