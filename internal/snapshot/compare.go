package snapshot

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// pathsAtOnce keeps a command line short.
const pathsAtOnce = 200

func (t *tree) takeAndCompare(earlier ID, limit int64) (result Compared, err error) {
	after, taken, err := t.take()
	if err != nil {
		return result, err
	}
	result.Taken = taken
	var c change
	if taken.ID != earlier {
		before, err := load[manifest](t.store, earlier)
		if err != nil {
			return result, err
		}
		if c, err = t.compare(before[0], after); err != nil {
			return result, err
		}
	}
	result.Untidy = t.store.isUntidy(limit) // it grows with the edits between turns too
	result.Change, err = t.store.keep(c)
	if err == nil && len(c.Edits) > 0 {
		err = t.store.countLines(c, &result)
	}
	return result, err
}

// compare returns the change from one snapshot to another, with every version of its files copied to the store.
func (t *tree) compare(before, after manifest) (change, error) {
	t.bytes = 0
	paths, err := t.betweenCommits(before.Commit, after.Commit)
	if err != nil {
		return change{}, err
	}
	for _, f := range slices.Concat(before.Files, after.Files) {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if err := checkCount(len(paths)); err != nil {
		return change{}, err
	}
	from, err := t.entries(before, paths)
	if err != nil {
		return change{}, err
	}
	to, err := t.entries(after, paths)
	if err != nil {
		return change{}, err
	}

	var c change
	for _, path := range paths {
		e := edit{Path: path, From: from[path], To: to[path]}
		if !e.To.isRegular() && e.From.isRegular() && e.From.Perm == 0 {
			e.From.Perm = before.Permissions.of(path, e.From.Mode)
		}
		// A file that only came into sight, or went out of it, was not made or deleted.
		unknown := !e.From.exists() && before.overlooks(path) || !e.To.exists() && after.overlooks(path)
		if !unknown && !e.From.same(e.To) {
			c.Edits = append(c.Edits, e)
		}
	}
	return c, nil
}

func (m manifest) overlooks(path Path) bool {
	for _, place := range append(slices.Collect(parents(path)), path) {
		if _, found := slices.BinarySearch(m.Unseen, place); found {
			return true
		}
	}
	return false
}

// betweenCommits returns the paths at which two commits differ. Either may be none.
func (t *tree) betweenCommits(a, b string) (paths []Path, err error) {
	var names []string
	switch {
	case a == b:
	case a == "" || b == "":
		names, err = t.records("ls-tree", "-z", "-r", "--name-only", a+b)
	default:
		names, err = t.records("diff-tree", "-z", "-r", "--name-only", "--no-renames", "--ignore-submodules=all", a, b)
	}
	if err != nil {
		return nil, fault.New(fault.Conflict, CodeGone, "the repository no longer has the commit that the snapshot was taken at (%v)", err)
	}
	for _, name := range names {
		paths = append(paths, Path(name))
	}
	return paths, nil
}

// entries returns what a snapshot has at some paths, whether in its own files or by its commit.
func (t *tree) entries(m manifest, paths []Path) (map[Path]entry, error) {
	entries := map[Path]entry{}
	for _, f := range m.Files {
		entries[f.Path] = f.entry
	}
	var others []string
	for _, path := range paths {
		if _, own := entries[path]; !own && m.Commit != "" {
			others = append(others, string(path))
		}
	}
	borrowed := map[Path]committed{}
	for some := range slices.Chunk(others, pathsAtOnce) {
		files, err := t.listCommit(m.Commit, slices.Concat([]string{"--"}, some)...)
		if err != nil {
			return nil, err
		}
		maps.Copy(borrowed, files)
	}

	var wanted []Path
	var blobs []ID
	for path, c := range borrowed {
		if c.size > maxFileSize {
			entries[path] = entry{Mode: c.mode, Stamp: string(c.blob)}
			continue
		}
		if err := t.count(c.size); err != nil {
			return nil, err
		}
		wanted, blobs = append(wanted, path), append(blobs, c.blob)
	}
	return entries, t.read(blobs, func(i int, content []byte) error {
		blob, err := t.store.put("blob", content)
		entries[wanted[i]] = entry{Mode: borrowed[wanted[i]].mode, Blob: blob}
		return err
	})
}

func (s *objects) countLines(c change, into *Compared) error {
	trees, err := s.putTrees(c)
	if err != nil {
		return err
	}
	counts, err := s.run("", "diff-tree", "-r", "--numstat", "--find-renames", string(trees.Before), string(trees.After))
	into.Files = len(trees.LeftOut)
	for line := range strings.Lines(counts) {
		fields := strings.Fields(line)
		added, _ := strconv.Atoi(fields[0]) // a binary file has dashes
		deleted, _ := strconv.Atoi(fields[1])
		into.Files++
		into.Additions += added
		into.Deletions += deleted
	}
	return err
}
