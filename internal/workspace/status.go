package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// GitStatus is how a working tree stands, by itself and towards its base.
type GitStatus struct {
	Branch        string   `json:"branch" doc:"Empty if none is checked out."`
	Base          string   `json:"base" doc:"The branch or commit that its worktree was cut from. Empty if it has no worktree."`
	Ahead         int      `json:"ahead" doc:"Its commits whose work the base lacks."`
	Behind        int      `json:"behind" doc:"The base's commits that it lacks."`
	Dirty         bool     `json:"dirty" doc:"It has changes that are not committed."`
	Conflicts     []string `json:"conflicts" nullable:"false" doc:"The files that are left to resolve."`
	Operation     string   `json:"operation,omitempty" enum:"merge,rebase,cherry-pick,revert,am" doc:"What git has begun there and not finished."`
	WouldConflict []string `json:"would_conflict" nullable:"false" doc:"The files in which its commits and the base's conflict."`
	Merged        bool     `json:"merged" doc:"It has done some work, and the base has all of it."`
	Unmergeable   string   `json:"unmergeable,omitempty" doc:"Why its base cannot be merged into, and what to do instead."`
	NoRemote      bool     `json:"no_remote,omitempty" doc:"It has committed work, and the repository has no remote to push that to."`
	Files         int      `json:"files" doc:"This and the lines count the diff against the base or, without one, since the block began."`
	Additions     int      `json:"additions"`
	Deletions     int      `json:"deletions"`
}

// Status says how the working tree stands.
func (c *Checkout) Status(ctx context.Context) (GitStatus, error) {
	s, err := c.inspect(ctx)
	if err != nil {
		return GitStatus{}, err
	}
	status := GitStatus{
		Branch: s.branch, Base: s.base.name(), Dirty: len(s.changes) > 0,
		Conflicts: s.conflicts, Operation: s.operation, WouldConflict: []string{},
	}
	if s.operation == "rebase" && c.worktree != nil {
		status.Branch = c.worktree.Branch // git detaches HEAD meanwhile
	}
	if err := s.base.checkLocalBranch(); err != nil {
		status.Unmergeable = err.Error()
	}
	origins := s.originsSince(c.origin)
	if s.base.commit != "" {
		stands, err := s.standing(ctx, s.base.commit, s.head)
		if err != nil {
			return GitStatus{}, fmt.Errorf("compare with %s: %w", s.base.name(), err)
		}
		status.Ahead, status.Behind = stands.ahead, stands.behind
		status.WouldConflict = append(status.WouldConflict, stands.conflicts...)
		if stands.ahead == 0 && !status.Dirty && s.operation == "" {
			if status.Merged, err = s.hasWorked(ctx, stands); err != nil {
				return GitStatus{}, err
			}
			return status, nil
		}
		if origins, err = s.originsAgainst(ctx, s.base, stands); err != nil {
			return GitStatus{}, err
		}
	}
	diff, err := s.diffFromFirst(ctx, origins, selection{countsOnly: true})
	if err != nil {
		return GitStatus{}, err
	}
	status.Files, status.Additions, status.Deletions = diff.TotalFiles, diff.Additions, diff.Deletions
	if status.Ahead > 0 || status.Files > 0 && !status.Dirty {
		remotes, err := s.remotes(ctx)
		if err != nil {
			return GitStatus{}, err
		}
		status.NoRemote = len(remotes) == 0
	}
	return status, nil
}

// state is a working tree at one moment.
type state struct {
	repository
	base      base
	branch    string // empty if HEAD is detached
	changes   []change
	conflicts []string
	operation string
}

func (c *Checkout) inspect(ctx context.Context) (s state, err error) {
	if s.repository, err = c.open(ctx); err != nil {
		return state{}, err
	}
	if s.base, err = s.baseOf(ctx, c.worktree); err != nil {
		return state{}, err
	}
	if s.branch, s.changes, err = s.uncommitted(ctx); err != nil {
		return state{}, err
	}
	if slices.ContainsFunc(s.changes, change.isUnmerged) {
		if s.conflicts, err = s.unresolved(ctx); err != nil {
			return state{}, err
		}
	} else {
		s.conflicts = []string{}
	}
	s.operation, err = s.unfinished(ctx)
	return s, err
}

// change is a path whose file, index entry and committed version do not all agree.
type change struct {
	path string
	kind byte // '1' if it is tracked, 'u' if unmerged, '?' if untracked
	// code has a letter for the index and one for the file, or a dot for no change.
	code string
	// submodule is S, and then C, M and U for a new commit, changed files and untracked ones.
	submodule string
}

func (c change) isUnmerged() bool { return c.kind == 'u' }

func (c change) isStaged() bool { return c.kind != '?' && c.code[0] != '.' }

func (c change) isUnstaged() bool { return c.code[1] != '.' }

func (c change) isSubmodule() bool { return strings.HasPrefix(c.submodule, "S") }

// isDirtySubmodule reports whether it is a submodule with uncommitted changes of its own.
func (c change) isDirtySubmodule() bool { return strings.ContainsAny(c.submodule, "MU") }

// isNestedRepository reports whether it is an untracked one, which is the only directory that git lists in place of its files.
func (c change) isNestedRepository() bool { return strings.HasSuffix(c.path, "/") }

// isIn reports whether it is a path, or is below it.
func (c change) isIn(path string) bool { return path == "." || strings.HasPrefix(c.path+"/", path+"/") }

func paths(changes []change, wanted func(change) bool) (list []string) {
	for _, c := range changes {
		if wanted(c) {
			list = append(list, c.path)
		}
	}
	return list
}

// uncommitted returns the branch that is checked out, if any, and all that is not committed.
func (g git) uncommitted(ctx context.Context) (branch string, changes []change, err error) {
	out, err := g.run(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=none")
	branch, changes = parseStatus(out)
	return branch, changes, err
}

// parseStatus reads git's second porcelain format, without renames.
func parseStatus(output string) (branch string, changes []change) {
	fieldsOf := map[string]int{"1": 9, "u": 11}
	for _, record := range records(output) {
		kind, rest, _ := strings.Cut(record, " ")
		fields := strings.SplitN(record, " ", fieldsOf[kind])
		switch name, isBranch := strings.CutPrefix(record, "# branch.head "); {
		case isBranch && name != "(detached)":
			branch = name
		case kind == "?":
			changes = append(changes, change{path: rest, kind: '?', code: "??"})
		case len(fields) > 2 && len(fields[1]) == 2:
			changes = append(changes, change{path: fields[len(fields)-1], kind: kind[0], code: fields[1], submodule: fields[2]})
		}
	}
	return branch, changes
}

// gitDir returns the directory that has the working tree's own HEAD and index.
func (r repository) gitDir() string { return filepath.Dir(r.index) }

// unfinished returns the git command that has stopped half-way in the working tree, or "".
func (r repository) unfinished(ctx context.Context) (string, error) {
	for _, sign := range []struct{ file, command string }{
		{"rebase-merge", "rebase"}, {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if found, err := exists(ctx, r.host, filepath.Join(r.gitDir(), sign.file)); err != nil {
			return "", err
		} else if found {
			return sign.command, nil
		}
	}
	return "", nil
}
