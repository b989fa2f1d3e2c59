package snapshot

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/fault"
)

// tree is an open working tree, with its store. Every file is reached through root, which no link leads out of.
type tree struct {
	git
	store *objects
	root  *os.Root
	cwd   string // relative to the top
	// foreign says that the store, and so its cache, is another working tree's.
	foreign bool

	known map[string]ID // blobs by fingerprint, from the last snapshot
	seen  map[string]ID // the same, for the next
	bytes int64
}

func openTree(store *objects, top, cwd string) (*tree, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	// Without a ceiling, a tree that has lost its .git would be taken for part of one further up.
	t := &tree{git: git{dir: top, env: []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(top)}}, store: store, root: root, seen: map[string]ID{}}
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		t.cwd, _ = filepath.Rel(top, resolved)
	}
	return t, nil
}

// cache is what one snapshot spares the next.
type cache struct {
	Blobs map[string]ID `json:"blobs"`
	// Converted are the files that git converted on their way into or out of Commit.
	Commit      string      `json:"commit"`
	Converted   []Path      `json:"converted"`
	Permissions permissions `json:"permissions"`
}

func (t *tree) readCache() (c cache) {
	if content, err := os.ReadFile(t.store.path(cacheFile)); err != nil || t.foreign || json.Unmarshal(content, &c) != nil {
		return cache{}
	}
	return c
}

// parents yields the directories above a path, from the top down.
func parents(path Path) iter.Seq[Path] {
	return func(yield func(Path) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// lstat returns nil if nothing is at a path, or only by way of a link.
func (t *tree) lstat(path Path) (fs.FileInfo, error) {
	if blocker, err := t.blocker(path); err != nil || blocker != "" {
		return nil, err
	}
	info, err := t.root.Lstat(string(path))
	if isMissing(err) {
		return nil, nil
	}
	return info, err
}

// blocker returns the file or link that stands where one of a path's directories should, or "".
func (t *tree) blocker(path Path) (Path, error) {
	for dir := range parents(path) {
		info, err := t.root.Lstat(string(dir))
		switch {
		case isMissing(err):
			return "", nil
		case err != nil:
			return "", err
		case !info.IsDir():
			return dir, nil
		}
	}
	return "", nil
}

// look returns what is at a path now, and keeps its content. A directory is no file.
func (t *tree) look(path Path) (entry, error) {
	info, err := t.lstat(path)
	if err != nil || info == nil || info.IsDir() {
		return entry{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := t.root.Readlink(string(path))
		if err != nil {
			return entry{}, err
		}
		blob, err := t.store.put("blob", []byte(target))
		return entry{Mode: linkMode, Blob: blob}, err
	}

	e := entry{Mode: plainMode, Perm: info.Mode().Perm()}
	if e.Perm&0o100 != 0 {
		e.Mode = executableMode
	}
	if info.Mode().IsRegular() && info.Size() <= maxFileSize {
		if e.Blob, err = t.keepContent(path, info); !os.IsPermission(err) {
			return e, err
		}
	}
	e.Stamp = fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())
	return e, nil
}

// settleTime is how old a file's last change must be before its times can vouch for its content. Some file systems count in twos of seconds.
const settleTime = 2 * time.Second

func (t *tree) keepContent(path Path, info fs.FileInfo) (blob ID, err error) {
	stat := info.Sys().(*syscall.Stat_t)
	changed := changeTime(stat)
	fingerprint := fmt.Sprint(stat.Ino, info.Size(), info.ModTime().UnixNano(), changed.UnixNano())
	settled := time.Since(changed) > settleTime
	if blob = t.known[fingerprint]; blob == "" {
		content, err := t.readFile(path)
		if err != nil {
			return "", err
		}
		if blob, err = t.store.put("blob", content); err != nil {
			return "", err
		}
	}
	if settled {
		t.seen[fingerprint] = blob
	}
	return blob, nil
}

func (t *tree) readFile(path Path) ([]byte, error) {
	// It may have become a named pipe, which would wait for a writer.
	f, err := t.root.OpenFile(string(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func (t *tree) count(bytes int64) error {
	if t.bytes += bytes; t.bytes > maxBytes {
		return fault.New(fault.Conflict, CodeTooLarge, "more than %d MiB of files differ", maxBytes>>20)
	}
	return nil
}

func checkCount(files int) error {
	if files > maxFiles {
		return fault.New(fault.Conflict, CodeTooLarge, "more than %d files differ", maxFiles)
	}
	return nil
}
