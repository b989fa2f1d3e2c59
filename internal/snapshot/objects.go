package snapshot

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A store's own files, beside git's.
const (
	lockFile  = "lock"
	logFile   = "log"   // the ids of its snapshots and changes, oldest first
	cacheFile = "cache" // see cache
)

// objects is an open store.
type objects struct {
	git
	lock       *os.File
	compressor *zlib.Writer
}

// openObjects waits until nobody has the store alone.
func openObjects(dir string) (*objects, error) {
	for _, folder := range []string{"objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return nil, err
		}
	}
	s := &objects{git: git{dir: dir, env: []string{"GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"}}}
	err := s.writeOnce("config", "[core]\n\tbare = true\n")
	if err == nil {
		err = s.writeOnce("HEAD", "ref: refs/heads/none\n")
	}
	if err != nil {
		return nil, err
	}
	if s.lock, err = os.OpenFile(s.path(lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_SH); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// haveAlone waits until nobody else has the store open, and keeps them out until it is closed.
func (s *objects) haveAlone() error { return syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX) }

func (s *objects) close() { _ = s.lock.Close() }

func (s *objects) path(name string) string { return filepath.Join(s.dir, name) }

func (s *objects) has(name string) bool {
	info, err := os.Stat(s.path(name))
	return err == nil && info.Size() > 0 // a power cut may leave it empty
}

func (s *objects) writeOnce(name, content string) error {
	if s.has(name) {
		return nil
	}
	return s.write(name, []byte(content))
}

// write replaces one of the store's files. Nobody sees half of it.
func (s *objects) write(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(s.dir, draftPrefix)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), s.path(name))
}

const draftPrefix = "draft-"

// put adds a loose object. Git would do the same, at the price of a process.
func (s *objects) put(kind string, content []byte) (ID, error) {
	object := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)
	id := fmt.Sprintf("%x", sha1.Sum(object))
	name := filepath.Join("objects", id[:2], id[2:])
	if s.has(name) {
		return ID(id), nil
	}
	var packed bytes.Buffer
	if s.compressor == nil {
		s.compressor, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	}
	s.compressor.Reset(&packed)
	_, _ = s.compressor.Write(object) // a buffer takes everything
	_ = s.compressor.Close()
	return ID(id), s.write(name, packed.Bytes())
}

// keep stores a manifest or a change, as the newest in the log.
func (s *objects) keep(record any) (ID, error) {
	content, err := json.Marshal(record)
	if err != nil {
		return "", err
	}
	id, err := s.put("blob", content)
	if err != nil {
		return "", err
	}
	log, err := os.OpenFile(s.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	_, err = log.WriteString(string(id) + "\n")
	return id, errors.Join(err, log.Close())
}

// load reads manifests or changes.
func load[Record any](s *objects, ids ...ID) ([]Record, error) {
	records := make([]Record, len(ids))
	return records, s.read(ids, func(i int, content []byte) error { return json.Unmarshal(content, &records[i]) })
}

func (s *objects) paths(ids []ID) (paths []Path, err error) {
	changes, err := load[change](s, ids...)
	seen := map[Path]bool{}
	for _, c := range changes {
		for _, e := range c.Edits {
			if !seen[e.Path] {
				seen[e.Path], paths = true, append(paths, e.Path)
			}
		}
	}
	return paths, err
}

func (s *objects) treesOf(id ID) (Trees, error) {
	changes, err := load[change](s, id)
	if err != nil {
		return Trees{}, err
	}
	return s.putTrees(changes[0])
}

func (s *objects) putTrees(c change) (trees Trees, err error) {
	var before, after []file
	for _, e := range c.Edits {
		if e.isLeftOut() {
			trees.LeftOut = append(trees.LeftOut, File{Path: e.Path, Status: e.status()})
			continue
		}
		if e.From.exists() {
			before = append(before, file{e.Path, e.From})
		}
		if e.To.exists() {
			after = append(after, file{e.Path, e.To})
		}
	}
	if trees.Before, err = s.putTree(before); err != nil {
		return trees, err
	}
	trees.After, err = s.putTree(after)
	return trees, err
}

// putTree adds the git tree of some files, which are in the order of their paths.
func (s *objects) putTree(files []file) (ID, error) {
	var tree []byte
	for len(files) > 0 {
		name, _, isDir := strings.Cut(string(files[0].Path), "/")
		mode, id, taken := files[0].Mode, files[0].Blob, 1
		if isDir {
			below := filesBelow(name, files)
			subtree, err := s.putTree(below)
			if err != nil {
				return "", err
			}
			mode, id, taken = "40000", subtree, len(below)
		}
		raw, err := hex.DecodeString(string(id))
		if err != nil {
			return "", err
		}
		tree = append(fmt.Appendf(tree, "%s %s\x00", mode, name), raw...)
		files = files[taken:]
	}
	return s.put("tree", tree)
}

// filesBelow returns those at the beginning of files that are in a directory, relative to it.
func filesBelow(dir string, files []file) (below []file) {
	for _, f := range files {
		rest, inside := strings.CutPrefix(string(f.Path), dir+"/")
		if !inside {
			break
		}
		below = append(below, file{Path(rest), f.entry})
	}
	return below
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
