package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// maxOwnCommits bounds the commits of a branch that are searched for an earlier squash.
const maxOwnCommits = 10000

var (
	errOldGit    = fault.New(fault.Conflict, "git_too_old", "merging needs git 2.38 or later: upgrade it, or push this branch")
	errUnrelated = noBase("this branch and its base have no commit in common")
)

// standing is how a commit stands towards a base.
type standing struct {
	ahead, behind int
	// squashed, unless empty, is the newest of its commits whose work the base has, though not the commit itself.
	squashed string
	// conflicts are those that merging it would have.
	conflicts []string
}

// standing compares by content too, since a squash leaves the base with a branch's work and none of its commits.
func (r repository) standing(ctx context.Context, base, tip string) (s standing, err error) {
	if s.ahead, s.behind, err = r.countSides(ctx, tip, base); err != nil || s.ahead == 0 {
		return s, err
	}
	if s.squashed, err = r.lastLevelWith(ctx, base, tip); err != nil {
		return s, err
	}
	if s.squashed != "" {
		count, err := r.run(ctx, "rev-list", "--count", tip, "^"+base, "^"+s.squashed, "--")
		if err != nil {
			return s, err
		}
		s.ahead, _ = strconv.Atoi(count)
	}
	if s.ahead == 0 || s.behind == 0 {
		return s, nil
	}
	tree, conflicts, err := r.trial().mergeTrees(ctx, base, tip)
	if errors.Is(err, errOldGit) || errors.Is(err, errUnrelated) {
		return s, nil
	} else if err != nil || len(conflicts) > 0 {
		s.conflicts = conflicts
		return s, err
	}
	baseTree, err := r.run(ctx, "rev-parse", base+"^{tree}")
	if tree == baseTree {
		s.ahead, s.squashed = 0, tip
	}
	return s, err
}

// countSides returns how many commits each of two has that the other lacks.
func (g git) countSides(ctx context.Context, left, right string) (onlyLeft, onlyRight int, err error) {
	counts, err := g.run(ctx, "rev-list", "--count", "--left-right", left+"..."+right, "--")
	if err == nil {
		_, err = fmt.Sscan(counts, &onlyLeft, &onlyRight)
	}
	return onlyLeft, onlyRight, err
}

// lastLevelWith returns the newest merge below tip that left it with just the files of a commit of the base, or "".
func (g git) lastLevelWith(ctx context.Context, base, tip string) (string, error) {
	out, err := g.run(ctx, "rev-list", "--topo-order", "--boundary", "--no-commit-header", "--format=%m %H %T %P",
		"--max-count="+strconv.Itoa(maxOwnCommits), tip, "^"+base, "--")
	if err != nil {
		return "", err
	}
	type commit struct {
		id, tree string
		parents  []string
	}
	var own []commit
	baseTrees := map[string]string{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); fields[0] == "-" {
			baseTrees[fields[1]] = fields[2]
		} else {
			own = append(own, commit{fields[1], fields[2], fields[3:]})
		}
	}
	for _, c := range own {
		if len(c.parents) == 2 && baseTrees[c.parents[1]] == c.tree {
			return c.id, nil
		}
	}
	return "", nil
}

// trial returns a git whose new objects last no longer than its process. It can also read some more object directories.
func (r repository) trial(more ...string) git {
	return git{host: r.host, dir: r.dir, env: map[string]string{
		"GIT_OBJECT_DIRECTORY":             proc.FilesDir,
		"GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates(append(more, filepath.Join(r.commonDir, "objects"))...),
	}}
}

// mergeTrees merges two commits without touching a file or a ref.
func (g git) mergeTrees(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	const usageError = 129
	out, err := g.try(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	fields := records(string(out.Stdout))
	switch {
	case err != nil:
		return "", nil, err
	case len(fields) > 0:
		return fields[0], fields[1:], nil
	case out.Code == usageError:
		return "", nil, errOldGit
	}
	if common, err := g.answer(ctx, "merge-base", ours, theirs); err == nil && common == "" {
		return "", nil, errUnrelated
	}
	return "", nil, gitFailed(out)
}

// madeCommit matches the entries of a branch's reflog that added work to it.
var madeCommit = regexp.MustCompile(`(?m)^(commit|cherry-pick|revert|am)\b`)

// hasWorked tells a branch whose work has been merged from one that has only followed its base.
func (s state) hasWorked(ctx context.Context, stands standing) (bool, error) {
	if stands.squashed != "" {
		return true, nil
	}
	log, err := s.run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--")
	if err != nil {
		return false, fmt.Errorf("read the history of %s: %w", s.dir, err)
	}
	return madeCommit.MatchString(log), nil
}

// originsAgainst returns where a diff begins that has only what merging into the base would bring.
func (r repository) originsAgainst(ctx context.Context, b base, stands standing) ([]Origin, error) {
	heads := []string{r.head}
	// The files of a merge that is under way have the other side's work already.
	if merging, err := r.commitOf(ctx, "MERGE_HEAD"); err != nil {
		return nil, err
	} else if merging != "" {
		heads = append(heads, merging)
	} else if stands.squashed == r.head {
		return []Origin{{Commit: r.head}}, nil
	}
	common, err := r.answer(ctx, slices.Concat([]string{"merge-base", b.commit}, heads)...)
	return []Origin{{Commit: common}}, err
}

// squashedWork returns the commits of a worktree, at or below some tips, whose work its base has by a squash.
func (g git) squashedWork(ctx context.Context, w *Workspace, tips []string) (commits []string, err error) {
	r, err := open(ctx, g.host, g.dir)
	if err != nil {
		return nil, err
	}
	b, err := r.baseOf(ctx, w)
	if err != nil || b.commit == "" {
		return nil, err
	}
	for _, name := range tips {
		tip, err := r.commitOf(ctx, name)
		if err != nil {
			return nil, err
		}
		if tip == "" || slices.Contains(commits, tip) {
			continue
		}
		stands, err := r.standing(ctx, b.commit, tip)
		if err != nil {
			return nil, err
		}
		if stands.squashed != "" {
			commits = append(commits, stands.squashed)
		}
	}
	return commits, nil
}
