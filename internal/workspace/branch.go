package workspace

import (
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const codeBranchExists = "branch_exists"

// IsBranchTaken reports whether a worktree was refused because its branch is somebody else's.
func IsBranchTaken(err error) bool {
	known, ok := errors.AsType[*fault.Error](err)
	return ok && known.Code == codeBranchExists
}

// resolveBase returns the commit that a name stands for, and the name as a Workspace's Base.
func (r repository) resolveBase(ctx context.Context, name string) (base, commit string, err error) {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "^") || strings.ContainsRune(name, 0) {
		return "", "", fault.Field("base", "%q is not a branch or a commit", name)
	}
	// A branch goes before a tag of the same name.
	for _, revision := range []string{"refs/heads/" + name, name} {
		if commit, err = r.lookUp(ctx, revision+"^{commit}"); err != nil {
			return "", "", err
		}
		if commit == "" {
			continue
		}
		ref, err := r.lookUp(ctx, "--symbolic-full-name", revision)
		if strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/remotes/") {
			return ref, commit, err
		}
		return commit, commit, err
	}
	return "", "", fault.Field("base", "%s has no branch or commit %q; a remote's branch is named like origin/main, and must have been fetched", r.project(), name)
}

// checkedOut returns the working tree's branch or, if it is on none, its commit.
func (r repository) checkedOut(ctx context.Context) (string, error) {
	out, err := r.try(ctx, "symbolic-ref", "--quiet", "HEAD")
	if out.Code != 0 {
		return r.head, err
	}
	return strings.TrimSpace(string(out.Stdout)), err
}

// lookUp returns what rev-parse makes of a revision, or "" if there is no such thing.
func (g git) lookUp(ctx context.Context, args ...string) (string, error) {
	out, err := g.try(ctx, append([]string{"rev-parse", "--verify", "--quiet"}, args...)...)
	if out.Code != 0 {
		return "", err
	}
	return strings.TrimSpace(string(out.Stdout)), err
}

func (g git) checkBranchName(ctx context.Context, name string) error {
	invalid := fault.Field("branch", "%q is not a valid branch name", name)
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") || strings.ContainsRune(name, 0) || name == "HEAD" || name == "@" {
		return invalid
	}
	out, err := g.try(ctx, "check-ref-format", "refs/heads/"+name)
	if err == nil && out.Code != 0 {
		return invalid
	}
	return err
}

// checkBranchFree refuses a name that a branch has, or that cannot be beside one, as fix and fix/typo cannot.
func (g git) checkBranchFree(ctx context.Context, name string) error {
	top, _, _ := strings.Cut(name, "/")
	branches, err := g.run(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"+top)
	for other := range strings.SplitSeq(branches, "\n") {
		if other == name {
			return fault.New(fault.Conflict, codeBranchExists, "branch: %s exists already; choose another name, or give it as the base", name)
		}
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return fault.New(fault.Conflict, codeBranchExists, "branch: git cannot have %s beside the branch %s; choose another name", name, other)
		}
	}
	return err
}
