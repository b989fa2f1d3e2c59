package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	branchPrefix = "belay/"
	// The limits of a name that is made from a hint.
	maxSlugWords = 5
	maxSlugBytes = 40

	codeBranchExists = "branch_exists"
)

// IsBranchTaken reports whether a worktree was refused because its branch is somebody else's.
func IsBranchTaken(err error) bool { return fault.HasCode(err, codeBranchExists) }

// resolveBase returns the commit that a name stands for, and the name as a Workspace's Base.
func (r repository) resolveBase(ctx context.Context, name string) (base, commit string, err error) {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "^") || strings.ContainsRune(name, 0) {
		return "", "", fault.Field("base", "%q is not a branch or a commit", name)
	}
	// A branch goes before a tag of the same name.
	for _, revision := range []string{headsPrefix + name, name} {
		if commit, err = r.lookUp(ctx, revision+"^{commit}"); err != nil {
			return "", "", err
		}
		if commit == "" {
			continue
		}
		ref, err := r.lookUp(ctx, "--symbolic-full-name", revision)
		if strings.HasPrefix(ref, headsPrefix) || strings.HasPrefix(ref, remotePrefix) {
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

// createBranch never moves a branch that exists.
func (g git) createBranch(ctx context.Context, name, commit string) error {
	out, err := g.try(ctx, "branch", "--no-track", name, commit)
	if err != nil || out.Code == 0 {
		return err
	}
	// Whatever the cause, as on a file system that ignores case, a branch of this name is not ours.
	return cmp.Or(g.checkBranchFree(ctx, name), fault.New(fault.Conflict, codeBranchExists, "branch: %s could not be made: %v", name, gitFailed(out)))
}

// BranchMoved reports whether a worktree's branch exists, and is not where it was cut.
func (m *Manager) BranchMoved(ctx context.Context, w *Workspace) (bool, error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return false, err
	}
	tip, err := git{host: host, dir: w.Repository}.lookUp(ctx, headsPrefix+w.Branch)
	if errors.Is(err, proc.ErrNoDir) {
		return false, nil
	}
	return tip != "" && tip != w.Origin.Commit, err
}

// slugOf returns the first words of a hint's first line, as part of a branch's name. It is "" if there are none.
func slugOf(hint string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(hint), "\n")
	words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) })
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains([]string{"a", "an", "the", "please"}, word) })
	if len(words) == 0 {
		return ""
	}
	slug := event.Clip(words[0], maxSlugBytes)
	for _, word := range words[1:min(len(words), maxSlugWords)] {
		if len(slug)+1+len(word) > maxSlugBytes {
			break
		}
		slug += "-" + word
	}
	return slug
}

// nameBranch returns a branch name that is free, made from a hint. It is "" if the hint has no words.
func (g git) nameBranch(ctx context.Context, hint string) (string, error) {
	slug := slugOf(hint)
	if slug == "" {
		return "", nil
	}
	// The remotes' branches count too, or a push would be refused.
	listed, err := g.run(ctx, "for-each-ref", "--format=%(refname)/", "refs/heads/belay", "refs/remotes/*/belay/*")
	name := branchPrefix + slug
	for n := 2; strings.Contains(listed, "/"+name+"/"); n++ {
		name = fmt.Sprintf("%s%s-%d", branchPrefix, slug, n)
	}
	return name, err
}

// Branches is what a worktree can be cut from.
type Branches struct {
	Project   string   `json:"project"`
	Current   string   `json:"current" doc:"The branch that the directory has checked out. Empty if it is on none."`
	HasCommit bool     `json:"has_commit" doc:"False before the first commit, when there can be no worktree."`
	Branches  []string `json:"branches" nullable:"false" doc:"The 200 with the latest commits, remotes' included."`
}

// Branches returns those of a workspace's repository.
func (m *Manager) Branches(ctx context.Context, w *Workspace) (Branches, error) {
	found := Branches{Project: w.Repository, HasCommit: w.Origin.Commit != "", Branches: []string{}}
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return found, err
	}
	g := git{host: host, dir: w.Path}
	if found.Current, err = g.run(ctx, "branch", "--show-current"); err != nil {
		return found, err
	}
	listed, err := g.run(ctx, "for-each-ref", "--count=200", "--sort=-committerdate",
		"--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)", "refs/heads", "refs/remotes")
	found.Branches = append(found.Branches, strings.Fields(listed)...)
	return found, err
}
