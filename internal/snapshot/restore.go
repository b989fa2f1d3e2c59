package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// draftName is where a file is written before it takes its place. It is always the same, so that a roll-back finds it.
const draftName = ".belay-restore"

func draftOf(file Path) Path { return Path(path.Join(path.Dir(string(file)), draftName)) }

func (t *tree) apply(id ID) error {
	changes, err := load[change](t.store, id)
	if err != nil {
		return err
	}
	c := changes[0]
	moved, err := t.obstructed(c)
	if err != nil {
		return err
	}
	var blobs []ID
	for _, e := range c.Edits {
		if now, err := t.look(e.Path); err != nil {
			return fmt.Errorf("look at %s: %w", e.Path, err)
		} else if !now.same(e.From) {
			moved = append(moved, e.Path)
		}
		if e.To.exists() {
			blobs = append(blobs, e.To.Blob)
		}
	}
	if len(moved) > 0 {
		return Conflict("were edited just now", moved)
	}
	// The store is about to have the only copy of these files, and git syncs a pack to disk.
	if err := t.store.packLoose(); err != nil {
		return fmt.Errorf("save the files as they are: %w", err)
	}
	if err := t.store.read(blobs, func(int, []byte) error { return nil }); err != nil {
		return err
	}
	return t.make(c.Edits)
}

// rollBack leaves alone a file that is neither as the change found it nor as it would leave it: someone has edited that since.
func (t *tree) rollBack(id ID) error {
	changes, err := load[change](t.store, id)
	if errors.Is(err, errGone) {
		return nil // nothing is known to put back. Since apply saves the change first, a power cut loses only one that was not begun
	} else if err != nil {
		return err
	}
	var back change
	for _, e := range changes[0].Edits {
		if err := t.remove(draftOf(e.Path)); err != nil {
			return err
		}
		if now, err := t.look(e.Path); err != nil {
			return fmt.Errorf("look at %s: %w", e.Path, err)
		} else if now.same(e.To) {
			back.Edits = append(back.Edits, edit{Path: e.Path, From: now, To: e.From})
		} else if !now.exists() && !e.From.exists() {
			t.prune(e.Path) // its directories may have been made
		}
	}
	return t.makeWhatFits(back)
}

func (t *tree) checkOut(id ID) error {
	wanted, err := load[manifest](t.store, id)
	if err != nil {
		return err
	}
	t.foreign = true
	now, _, err := t.take()
	if err != nil {
		return err
	}
	c, err := t.compare(now, wanted[0])
	if err != nil {
		return err
	}
	c.Edits = slices.DeleteFunc(c.Edits, edit.isLeftOut)
	return t.makeWhatFits(c)
}

func (t *tree) makeWhatFits(c change) error {
	blocked, err := t.obstructed(c)
	if err != nil {
		return err
	}
	return t.make(slices.DeleteFunc(c.Edits, func(e edit) bool { return slices.Contains(blocked, e.Path) }))
}

// make carries out edits. Removals come first, since a file may give way to a directory.
func (t *tree) make(edits []edit) error {
	var writes []edit
	var blobs []ID
	for _, e := range edits {
		if e.To.exists() {
			writes, blobs = append(writes, e), append(blobs, e.To.Blob)
		} else if err := t.remove(e.Path); err != nil {
			return fmt.Errorf("remove %s: %w", e.Path, err)
		}
	}
	err := t.store.read(blobs, func(i int, content []byte) error {
		if err := t.write(writes[i].Path, writes[i].To, content); err != nil {
			return fmt.Errorf("write %s: %w", writes[i].Path, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range edits {
		if !e.To.exists() {
			t.prune(e.Path)
		}
	}
	return nil
}

func (t *tree) remove(file Path) error {
	if info, err := t.lstat(file); err != nil || info == nil || info.IsDir() {
		return err
	}
	return t.root.Remove(string(file))
}

// prune removes the directories above a path that are empty, as git does.
func (t *tree) prune(file Path) {
	for _, dir := range slices.Backward(slices.Collect(parents(file))) {
		info, err := t.lstat(dir)
		if err == nil && info == nil {
			continue
		}
		if err != nil || !info.IsDir() || string(dir) == t.cwd || t.root.Remove(string(dir)) != nil {
			return
		}
	}
}

// write replaces a file in one step. So it never writes through a link, symbolic or hard.
func (t *tree) write(file Path, e entry, content []byte) error {
	if blocker, err := t.blocker(file); err != nil {
		return err
	} else if blocker != "" {
		return fmt.Errorf("%s is not a directory", blocker)
	}
	_, emptyDirs, err := t.walk(file)
	if err != nil {
		return err
	}
	for _, dir := range slices.Backward(emptyDirs) {
		if err := t.root.Remove(string(dir)); err != nil {
			return err
		}
	}
	if err := t.root.MkdirAll(path.Dir(string(file)), 0o777); err != nil {
		return err
	}
	draft := string(draftOf(file))
	if e.Mode == linkMode {
		err = t.root.Symlink(string(content), draft)
	} else {
		err = t.create(draft, e, content)
	}
	if err != nil {
		return err
	}
	return t.root.Rename(draft, string(file))
}

func (t *tree) create(name string, e entry, content []byte) error {
	perm := fs.FileMode(0o666)
	if e.Perm != 0 {
		perm = e.Perm
	} else if e.Mode == executableMode {
		perm = 0o777
	}
	f, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err == nil && e.Perm != 0 {
		err = f.Chmod(e.Perm) // whatever the umask
	}
	return errors.Join(err, f.Close())
}
