package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// take stores a snapshot of the working tree.
func (t *tree) take() (manifest, Taken, error) {
	var m manifest
	var dirty []Path
	var index []string
	var asking errgroup.Group
	asking.Go(func() (err error) {
		m, dirty, err = t.status()
		return err
	})
	asking.Go(func() (err error) {
		index, err = t.records("ls-files", "-z", "-v")
		return err
	})
	old := t.readCache()
	if err := asking.Wait(); err != nil {
		return m, Taken{}, err
	}

	next := cache{Blobs: t.seen, Commit: m.Commit, Converted: old.Converted, Permissions: old.Permissions}
	var err error
	if m.Commit != old.Commit {
		next.Permissions = t.readPermissions(index)
		if next.Converted, err = t.converted(m.Commit, index); err != nil {
			return m, Taken{}, err
		}
	}
	m.Permissions = next.Permissions
	t.known = old.Blobs
	if m.Files, err = t.lookAtAll(slices.Concat(dirty, next.Converted, t.hidden(index))); err != nil {
		return m, Taken{}, err
	}
	if !t.foreign && (next.Commit != old.Commit || !maps.Equal(next.Blobs, old.Blobs)) {
		if content, err := json.Marshal(next); err == nil {
			_ = t.store.write(cacheFile, content) // without it the next snapshot is only slower
		}
	}
	id, err := t.store.keep(m)
	return m, Taken{ID: id, Commit: m.Commit}, err
}

func (t *tree) lookAtAll(paths []Path) ([]file, error) {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if err := checkCount(len(paths)); err != nil {
		return nil, err
	}
	for _, path := range paths { // first, so that a tree that is too large is known to be at once
		if info, err := os.Lstat(t.dir + "/" + string(path)); err == nil && info.Mode().IsRegular() && info.Size() <= maxFileSize {
			if err := t.count(info.Size()); err != nil {
				return nil, err
			}
		}
	}
	files := make([]file, len(paths))
	for i, path := range paths {
		e, err := t.look(path)
		if isMissing(err) { // it went while it was being read
			e = entry{}
		} else if err != nil {
			return nil, fmt.Errorf("keep %s: %w", path, err)
		}
		files[i] = file{path, e}
	}
	return files, nil
}

// status returns a manifest without its files, and the paths that git says differ from the commit.
func (t *tree) status() (manifest, []Path, error) {
	records, err := t.records("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
	if err != nil {
		return manifest{}, nil, err
	}
	return parseStatus(records)
}

// fieldsBeforePath has, by the kind of a record of git status, how many fields come between that and the path.
var fieldsBeforePath = map[string]int{"?": 0, "1": 7, "u": 9}

func parseStatus(records []string) (m manifest, dirty []Path, err error) {
	for _, record := range records {
		kind, rest, _ := strings.Cut(record, " ")
		switch {
		case kind == "#":
			if commit, found := strings.CutPrefix(rest, "branch.oid "); found && commit != "(initial)" {
				m.Commit = commit
			}
		case kind == "!", kind == "?" && strings.HasSuffix(rest, "/"):
			m.Unseen = append(m.Unseen, Path(strings.TrimSuffix(rest, "/")))
		default:
			before, known := fieldsBeforePath[kind]
			fields := strings.SplitN(rest, " ", before+1)
			if !known || len(fields) <= before || fields[before] == "" {
				return m, nil, fmt.Errorf("git status printed %q, which Belay cannot read", record)
			}
			dirty = append(dirty, Path(fields[before]))
		}
	}
	slices.Sort(m.Unseen)
	return m, dirty, nil
}

// hidden returns the tracked files that git has been told not to look at, but for those outside a sparse checkout.
func (t *tree) hidden(index []string) (paths []Path) {
	for _, record := range index {
		switch tag, path := record[0], Path(record[2:]); tag {
		case 'h': // assume-unchanged
			paths = append(paths, path)
		case 'S', 's': // skip-worktree
			if info, _ := t.lstat(path); info != nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// converted returns the files whose bytes are not those of their blobs, although git may call
// them unchanged: it has converted their line endings, or put them through a filter.
func (t *tree) converted(commit string, index []string) (paths []Path, err error) {
	if commit == "" || !t.mayConvert(index) {
		return nil, nil
	}
	blobs, err := t.listCommit(commit, "-r")
	for path, blob := range blobs {
		if info, err := t.root.Lstat(string(path)); err == nil && info.Size() != blob.size {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (t *tree) mayConvert(index []string) bool {
	if slices.ContainsFunc(index, func(record string) bool { return strings.HasSuffix(record, ".gitattributes") }) {
		return true
	}
	// Attributes from outside the tree show in their effect on any one file.
	attributes := ""
	if len(index) > 0 {
		attributes, _ = t.run("", "check-attr", "--all", "--", index[0][2:])
	}
	setting, _ := t.run("", "config", "core.autocrlf") // it fails if there is none
	return attributes != "" || setting != "" && setting != "false\n"
}

// committed is a file as a commit has it. Its blob is in the person's repository.
type committed struct {
	mode string
	blob ID
	size int64
}

// listCommit returns the files of a commit that the arguments of git ls-tree choose.
func (t *tree) listCommit(commit string, args ...string) (map[Path]committed, error) {
	records, err := t.records(slices.Concat([]string{"ls-tree", "-z", "--long", commit}, args)...)
	files := map[Path]committed{}
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		var c committed
		var kind string
		if _, err := fmt.Sscan(about, &c.mode, &kind, &c.blob, &c.size); err == nil && kind == "blob" {
			files[Path(path)] = c
		}
	}
	return files, err
}
