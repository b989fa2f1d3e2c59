package snapshot

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// take stores a snapshot of the working tree.
func (t *tree) take() (manifest, Taken, error) {
	var m manifest
	var dirty, index []string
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
	paths := slices.Concat(next.Converted, t.hidden(index))
	for _, path := range dirty {
		paths = append(paths, Path(path))
	}
	t.known = old.Blobs
	if m.Files, err = t.lookAtAll(paths); err != nil {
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
func (t *tree) status() (m manifest, dirty []string, err error) {
	records, err := t.records("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
	for _, record := range records {
		kind, rest, _ := strings.Cut(record, " ")
		switch {
		case kind == "#":
			if commit, found := strings.CutPrefix(rest, "branch.oid "); found && commit != "(initial)" {
				m.Commit = commit
			}
		case kind == "!", kind == "?" && strings.HasSuffix(rest, "/"):
			m.Unseen = append(m.Unseen, Path(strings.TrimSuffix(rest, "/")))
		case kind == "?":
			dirty = append(dirty, rest)
		case kind == "1":
			dirty = append(dirty, strings.SplitN(rest, " ", 8)[7])
		case kind == "u":
			dirty = append(dirty, strings.SplitN(rest, " ", 10)[9])
		}
	}
	slices.Sort(m.Unseen)
	return m, dirty, err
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
