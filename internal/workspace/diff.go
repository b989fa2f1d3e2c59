package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
)

const (
	maxDiffFiles = 1000
	maxPatchSize = 256 << 10
	// maxCountedSize is the largest file whose lines are counted.
	maxCountedSize = 32 << 20
	submoduleMode  = "160000"
)

// Diff is how two states of a working tree differ.
type Diff struct {
	Base       string     `json:"base" doc:"The commit that it is measured from. Empty if there was none."`
	Truncated  bool       `json:"truncated" doc:"Some files are left out."`
	TotalFiles int        `json:"total_files" required:"false" doc:"This and the lines count the files that are left out too."`
	Additions  int        `json:"additions" required:"false"`
	Deletions  int        `json:"deletions" required:"false"`
	Files      []FileDiff `json:"files" nullable:"false"`
}

// FileDiff is the change to one file. Its paths are relative to the top of the repository.
type FileDiff struct {
	Path      string `json:"path"`
	OldPath   string `json:"old_path,omitempty"`
	Status    string `json:"status" enum:"added,modified,deleted,renamed"`
	OldMode   string `json:"old_mode,omitempty" doc:"100644, or 100755 if it is executable, 120000 for a link and 160000 for a submodule. Absent if it was added."`
	NewMode   string `json:"new_mode,omitempty" doc:"Absent if it was deleted."`
	Additions int    `json:"additions"`
	Deletions int    `json:"deletions"`
	Binary    bool   `json:"binary" doc:"It is not text, or is over 32 MiB."`
	TooLarge  bool   `json:"too_large,omitempty" doc:"It is text of over 2 MiB, and has counts but no patch."`
	Empty     bool   `json:"empty,omitempty" doc:"It was added or deleted, and has nothing in it."`
	Conflict  bool   `json:"conflict,omitempty" doc:"A merge or a rebase has left it to be resolved."`
	Submodule string `json:"submodule,omitempty" doc:"The submodule that it is in."`
	Digest    string `json:"digest" required:"false" doc:"Changes when its patch does."`
	Truncated bool   `json:"truncated" doc:"The patch is not whole."`
	Patch     string `json:"patch"`

	oldObject string
}

// Against says what a working tree is compared with.
type Against string

// What there is to compare with.
const (
	AgainstStart Against = "start" // how it was when the work began
	AgainstBase  Against = "base"  // so as to show what merging would bring
)

// Diff returns how the working tree differs: in some paths or, with none, in all. Without an
// origin, or if git has pruned it, the comparison is with the present commit.
func (c *Checkout) Diff(ctx context.Context, against Against, only ...string) (Diff, error) {
	if err := CheckPaths("path", only...); err != nil {
		return Diff{}, err
	}
	repo, origins, err := c.origins(ctx, against)
	if err != nil {
		return Diff{}, err
	}
	return repo.diffFromFirst(ctx, origins, selection{paths: only})
}

// CheckPaths refuses a path that is not one of a working tree's files, as git would write it.
func CheckPaths(field string, paths ...string) error {
	for _, path := range paths {
		isGitDir := func(part string) bool { return strings.EqualFold(part, ".git") }
		if !filepath.IsLocal(path) || path != filepath.Clean(path) || strings.ContainsRune(path, 0) || slices.ContainsFunc(strings.Split(path, "/"), isGitDir) {
			return fault.Field(field, "%q is not a path from the top of the repository, such as src/main.go", path)
		}
	}
	return nil
}

// origins returns what to compare with, the best first.
func (c *Checkout) origins(ctx context.Context, against Against) (repository, []Origin, error) {
	repo, err := c.open(ctx)
	if err != nil || against != AgainstBase {
		return repo, repo.originsSince(c.origin), err
	}
	b, err := repo.baseOf(ctx, c.worktree)
	if err := cmp.Or(err, b.checkExists()); err != nil {
		return repo, nil, err
	}
	stands, err := repo.standing(ctx, b.commit, repo.head)
	if err != nil {
		return repo, nil, fmt.Errorf("compare with %s: %w", b.name(), err)
	}
	origins, err := repo.originsAgainst(ctx, b, stands)
	return repo, origins, err
}

// originsSince returns an origin, unless it is nil, and what will do if git has pruned it.
func (r repository) originsSince(origin *Origin) []Origin {
	if origin == nil {
		return []Origin{{Commit: r.head}}
	}
	return []Origin{*origin, {Commit: origin.Commit}, {Commit: r.head}}
}

// fromFirst returns what read makes of the first origin that git can still read.
func fromFirst[T any](origins []Origin, read func(Origin) (T, error)) (result T, err error) {
	for _, origin := range origins {
		result, err = read(origin)
		if !fault.HasCode(err, codeGitFailed) {
			break
		}
	}
	return result, err
}

// selection is the part of a diff that is wanted.
type selection struct {
	paths      []string // with none, all
	countsOnly bool
	prefix     string // goes before every path: that of a submodule, and a slash
}

func (r repository) diffFromFirst(ctx context.Context, origins []Origin, wanted selection) (Diff, error) {
	diff, err := fromFirst(origins, func(from Origin) (Diff, error) { return r.diff(ctx, from, wanted) })
	return diff.bounded(), err
}

// diff compares the working tree, and those of its submodules, with an origin.
func (r repository) diff(ctx context.Context, from Origin, wanted selection) (Diff, error) {
	index, done, err := r.copyIndex(ctx)
	if err != nil {
		return Diff{}, err
	}
	defer done()
	g, err := r.reader(ctx, from)
	if err != nil {
		return Diff{}, err
	}
	g.env["GIT_INDEX_FILE"] = index
	if err := g.add(ctx, "--intent-to-add", from.Skipped); err != nil {
		return Diff{}, err
	}
	tree, err := g.treeOf(ctx, from)
	if err != nil {
		return Diff{}, err
	}
	outer, inner, err := r.splitAtSubmodules(ctx, wanted)
	if err != nil {
		return Diff{}, err
	}
	diff, err := comparison{git: g, from: tree}.files(ctx, outer)
	if err != nil {
		return Diff{}, err
	}
	diff.Base = from.Commit
	if err := r.markConflicts(ctx, diff.Files); err != nil {
		return Diff{}, err
	}
	return r.expandSubmodules(ctx, diff, from, wanted, inner)
}

// reader returns a git that can read the objects of an origin's snapshot, and keeps none that it writes.
func (r repository) reader(ctx context.Context, from Origin) (git, error) {
	if from.Snapshot == "" {
		return r.trial(), nil
	}
	snapshot, err := objectDir(ctx, r.host, from.Snapshot)
	return r.trial(snapshot), err
}

// treeOf returns a name for an origin's files. Before the first commit there were none.
func (g git) treeOf(ctx context.Context, origin Origin) (string, error) {
	if tree := cmp.Or(origin.Tree, origin.Commit); tree != "" {
		return tree, nil
	}
	return g.run(ctx, "hash-object", "-t", "tree", "/dev/null")
}

func (r repository) markConflicts(ctx context.Context, files []FileDiff) error {
	if len(files) == 0 {
		return nil
	}
	conflicts, err := r.unresolved(ctx)
	for i := range files {
		files[i].Conflict = slices.Contains(conflicts, files[i].Path)
	}
	return err
}

// comparison is two trees in the object store of a git. If to is empty, the second is that git's working tree.
type comparison struct {
	git
	from, to string
}

// files returns every file that differs. A diff that is to be shown must then be bounded.
func (c comparison) files(ctx context.Context, wanted selection) (Diff, error) {
	diff, err := c.list(ctx, wanted, maxFileSize)
	if err != nil {
		return Diff{}, err
	}
	for i := range diff.Files {
		file := &diff.Files[i]
		file.Empty = (file.OldMode == "" || file.NewMode == "") && !file.Binary && file.Additions+file.Deletions == 0
	}
	return diff, c.countLarge(ctx, diff.Files)
}

// list takes a file that is larger than textLimit for binary.
func (c comparison) list(ctx context.Context, wanted selection, textLimit int) (Diff, error) {
	args := []string{
		"-c", "diff.autoRefreshIndex=true", "-c", "diff.suppressBlankEmpty=false", "-c", "core.bigFileThreshold=" + strconv.Itoa(textLimit),
		"diff", "-z", "--raw", "--no-abbrev", "--numstat", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv",
		"--submodule=short", "--ignore-submodules=none", "--src-prefix=a/" + wanted.prefix, "--dst-prefix=b/" + wanted.prefix,
	}
	if !wanted.countsOnly {
		args = append(args, "--patch", "--unified=3")
	}
	args = append(args, c.from)
	if c.to != "" {
		args = append(args, c.to)
	}
	out, err := c.try(ctx, slices.Concat(args, []string{"--"}, literally(wanted.paths))...)
	if err != nil {
		return Diff{}, err
	}
	if out.Code != 0 && !out.Truncated {
		return Diff{}, gitFailed(out)
	}
	return parseDiff(string(out.Stdout), out.Truncated), nil
}

// countLarge finds the files that were taken for binary only because of their size.
func (c comparison) countLarge(ctx context.Context, files []FileDiff) error {
	again := selection{countsOnly: true}
	suspects := map[string]*FileDiff{}
	for i, file := range files[:min(len(files), maxDiffFiles)] {
		if file.Binary {
			suspects[file.Path] = &files[i]
			again.paths = append(again.paths, file.Path, cmp.Or(file.OldPath, file.Path))
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	counted, err := c.list(ctx, again, maxCountedSize)
	for _, text := range counted.Files {
		if file := suspects[text.Path]; file != nil && !text.Binary {
			file.Additions, file.Deletions = text.Additions, text.Deletions
			file.Binary, file.Patch = false, ""
			file.TooLarge = text.Additions+text.Deletions > 0
			file.Truncated = file.TooLarge
		}
	}
	return err
}

// bounded returns the diff with its totals, and no more files than can be shown.
func (d Diff) bounded() Diff {
	d.TotalFiles, d.Additions, d.Deletions = len(d.Files), 0, 0
	for _, file := range d.Files {
		d.Additions += file.Additions
		d.Deletions += file.Deletions
	}
	if len(d.Files) > maxDiffFiles {
		d.Files, d.Truncated = d.Files[:maxDiffFiles], true
	}
	return d
}
