package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

func (t *tree) planUndo(ids []ID) (plan Plan, err error) {
	changes, err := load[change](t.store, ids...)
	if err != nil {
		return plan, err
	}
	histories := map[Path][]edit{}
	for _, c := range changes {
		for _, e := range c.Edits {
			histories[e.Path] = extend(histories[e.Path], e)
		}
	}

	var undo change
	for _, path := range slices.Sorted(maps.Keys(histories)) {
		if slices.ContainsFunc(histories[path], edit.isLeftOut) {
			plan.LeftOut = append(plan.LeftOut, path)
			continue
		}
		switch e, err := t.undoAll(path, histories[path]); {
		case errors.Is(err, errOverlap):
			plan.Conflicts = append(plan.Conflicts, path)
		case err != nil:
			return plan, fmt.Errorf("work out what %s was: %w", path, err)
		case !e.From.same(e.To):
			undo.Edits = append(undo.Edits, e)
			plan.Files = append(plan.Files, File{Path: path, Status: e.status()})
		}
	}
	blocked, err := t.obstructed(undo)
	plan.Conflicts = append(plan.Conflicts, blocked...)
	if err != nil || len(plan.Conflicts) > 0 || len(undo.Edits) == 0 {
		return plan, err
	}
	plan.Change, err = t.store.keep(undo)
	return plan, err
}

// extend adds an edit to a file's history. One that begins where the last ended is joined to it, to be undone in one merge.
func extend(history []edit, e edit) []edit {
	if len(history) == 0 || !history[len(history)-1].To.same(e.From) {
		return append(history, e)
	}
	last := &history[len(history)-1]
	last.From, last.To = withPermOf(last.To, last.From), e.To
	return history
}

var errOverlap = errors.New("the edits overlap")

// undoAll returns the edit that takes a file from what it is to what it would be without some edits, given oldest first.
func (t *tree) undoAll(path Path, history []edit) (edit, error) {
	now, err := t.look(path)
	result := edit{Path: path, From: now, To: now}
	if err != nil || now.same(history[0].From) {
		return result, err
	}
	for _, e := range slices.Backward(history) {
		earlier, err := t.undo(result.To, e)
		if err != nil {
			return result, err
		}
		result.To = withPermOf(result.To, earlier)
	}
	return result, nil
}

// withPermOf gives a version of a file whose permissions are unknown those of a later one.
func withPermOf(later, e entry) entry {
	if e.isRegular() && e.Perm == 0 && later.isRegular() && later.Perm != 0 {
		e.Perm = permFor(e.Mode, later)
	}
	return e
}

// permFor returns the permissions of a file that is given a mode, and otherwise stays as private as it is.
func permFor(mode string, now entry) fs.FileMode {
	switch mode {
	case now.Mode:
		return now.Perm
	case executableMode:
		return now.Perm | now.Perm&0o444>>2
	default:
		return now.Perm &^ 0o111
	}
}

func (t *tree) undo(now entry, e edit) (entry, error) {
	switch {
	case now.same(e.To):
		return e.From, nil
	case now.same(e.From), e.From.same(e.To):
		return now, nil
	case !now.isRegular() || !e.From.isRegular() || !e.To.isRegular():
		return now, errOverlap
	}
	if now.sameMode(e.To) {
		now.Mode, now.Perm = e.From.Mode, e.From.Perm
	}
	var err error
	switch {
	case now.Blob == e.To.Blob:
		now.Blob = e.From.Blob
	case now.Blob != e.From.Blob && e.From.Blob != e.To.Blob:
		now.Blob, err = t.store.merge(now.Blob, e.To.Blob, e.From.Blob)
	}
	return now, err
}

// merge returns ours with the lines that changed from base to theirs.
func (s *objects) merge(ours, base, theirs ID) (ID, error) {
	dir, err := os.MkdirTemp(s.dir, draftPrefix)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	names := []string{filepath.Join(dir, "ours"), filepath.Join(dir, "base"), filepath.Join(dir, "theirs")}
	if err := s.read([]ID{ours, base, theirs}, func(i int, content []byte) error { return os.WriteFile(names[i], content, 0o600) }); err != nil {
		return "", err
	}
	merged, err := s.command("", slices.Concat([]string{"merge-file", "--stdout", "--quiet"}, names)...).Output()
	if _, refused := errors.AsType[*exec.ExitError](err); refused { // a conflict, or a binary file
		return "", errOverlap
	} else if err != nil {
		return "", err
	}
	return s.put("blob", merged)
}

// obstructed returns the files that a change cannot write without removing something that is not its own.
func (t *tree) obstructed(c change) (paths []Path, err error) {
	removed, written := map[Path]bool{}, map[Path]bool{}
	for _, e := range c.Edits {
		removed[e.Path], written[e.Path] = !e.To.exists(), e.To.exists()
	}
	for _, e := range c.Edits {
		if !e.To.exists() {
			continue
		}
		free, err := t.isFree(e.Path, removed)
		if err != nil {
			return nil, fmt.Errorf("look at %s: %w", e.Path, err)
		}
		if !free || slices.ContainsFunc(slices.Collect(parents(e.Path)), func(dir Path) bool { return written[dir] }) {
			paths = append(paths, e.Path)
		}
	}
	return paths, nil
}

// isFree reports whether a file can be written at a path once some others are removed.
func (t *tree) isFree(path Path, removed map[Path]bool) (bool, error) {
	if blocker, err := t.blocker(path); err != nil || blocker != "" {
		return removed[blocker], err
	}
	files, _, err := t.walk(path)
	return !slices.ContainsFunc(files, func(file Path) bool { return !removed[file] }), err
}

// walk returns what is in the directory at a path, parents first. It returns nothing for anything but a directory.
func (t *tree) walk(path Path) (files, dirs []Path, err error) {
	if info, err := t.lstat(path); err != nil || info == nil || !info.IsDir() {
		return nil, nil, err
	}
	dirs = []Path{path}
	for i := 0; i < len(dirs); i++ {
		found, err := os.ReadDir(filepath.Join(t.dir, string(dirs[i])))
		if err != nil {
			return nil, nil, err
		}
		for _, each := range found {
			if below := dirs[i] + "/" + Path(each.Name()); each.IsDir() {
				dirs = append(dirs, below)
			} else {
				files = append(files, below)
			}
		}
	}
	return files, dirs, nil
}
