package snapshot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	// packAfter is how much disk loose objects may take. In a pack, the versions of a file cost only their differences.
	packAfter = 2 << 20
	// maxJoined is the largest pack that is written again to join it to others. A rewind waits for that.
	maxJoined = 16 << 20
)

const (
	loosePattern = "objects/[0-9a-f][0-9a-f]/*"
	packPattern  = "objects/pack/*"
)

// find returns the store's files that match a pattern, and the disk that they take.
func (s *objects) find(pattern string) (names []string, size int64) {
	names, _ = fs.Glob(os.DirFS(s.dir), pattern) // the pattern is valid
	for _, name := range names {
		size += s.diskOf(name)
	}
	return names, size
}

func (s *objects) diskOf(name string) int64 {
	info, err := os.Lstat(s.path(name))
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}

func (s *objects) isUntidy(limit int64) bool {
	_, loose := s.find(loosePattern)
	_, packed := s.find(packPattern)
	return loose > packAfter || loose+packed > limit
}

func (s *objects) tidy(limit int64) (dropped []ID, err error) {
	if !s.isUntidy(limit) { // several turns may have asked before the first was seen to
		return nil, nil
	}
	if err := s.packLoose(s.packsToJoin()...); err != nil {
		return nil, fmt.Errorf("pack the snapshots: %w", err)
	}
	for _, pattern := range []string{draftPrefix + "*", "objects/pack/tmp_*"} { // of processes that were killed
		left, _ := s.find(pattern)
		if err := s.removeAll(left); err != nil {
			return nil, err
		}
	}
	if _, size := s.find(packPattern); size <= limit {
		return nil, nil
	}
	// With room to spare, so that the next turn does not rewrite the store again.
	dropped, err = s.keepNewest(limit / 4 * 3)
	if err != nil {
		return nil, fmt.Errorf("drop the oldest snapshots: %w", err)
	}
	return dropped, nil
}

func (s *objects) removeAll(names []string) error {
	for _, name := range names {
		if err := os.RemoveAll(s.path(name)); err != nil {
			return err
		}
	}
	return nil
}

// pack writes a pack of some objects, and returns its name.
func (s *objects) pack(ids []ID) (string, error) {
	name, err := s.run(lines(ids), "pack-objects", "--quiet", "--threads=1", "--delta-base-offset", "objects/pack/pack")
	return strings.TrimSpace(name), err
}

// without drops the files of a new pack from some old ones. A pack is named for its content, so it may be among them.
func without(files []string, pack string) []string {
	return slices.DeleteFunc(files, func(file string) bool { return strings.Contains(file, pack) })
}

// packsToJoin returns the smallest packs, so many that each of the others is at least twice as large as all below it.
// Git opens every pack each time it runs. This keeps them few, and seldom writes an object again.
func (s *objects) packsToJoin() []string {
	packs, _ := s.find(packPattern + ".pack")
	sizes := map[string]int64{}
	for _, pack := range packs {
		sizes[pack] = s.diskOf(pack)
	}
	packs = slices.DeleteFunc(packs, func(pack string) bool { return sizes[pack] > maxJoined })
	slices.SortFunc(packs, func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
	var below int64
	joined := 0
	for i, pack := range packs {
		if sizes[pack] < 2*below {
			joined = i + 1
		}
		below += sizes[pack]
	}
	return packs[:joined]
}

// inPack returns the objects of a pack. One that a crash has left without its index has none.
func (s *objects) inPack(pack string) (ids []ID, err error) {
	index, err := os.ReadFile(s.path(strings.TrimSuffix(pack, ".pack") + ".idx"))
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listing, err := s.run(string(index), "show-index")
	for line := range strings.Lines(listing) { // an offset, an id and a checksum
		ids = append(ids, ID(strings.Fields(line)[1]))
	}
	return ids, err
}

// packLoose moves the loose objects, and those of some packs, to a new pack. It returns with
// the store had alone. Until the pack is written, which may take seconds, snapshots go on.
func (s *objects) packLoose(packs ...string) error {
	replaced, _ := s.find(loosePattern)
	replaced = slices.DeleteFunc(replaced, func(name string) bool { return !s.has(name) })
	var ids []ID
	for _, name := range replaced {
		ids = append(ids, ID(filepath.Base(filepath.Dir(name))+filepath.Base(name)))
	}
	for _, pack := range packs {
		packed, err := s.inPack(pack)
		if err != nil {
			return err
		}
		files, _ := s.find(strings.TrimSuffix(pack, "pack") + "*")
		ids, replaced = append(ids, packed...), append(replaced, files...)
	}
	if len(ids) > 0 {
		name, err := s.pack(ids)
		if err != nil {
			return err
		}
		replaced = without(replaced, name)
	}
	if err := s.haveAlone(); err != nil {
		return err
	}
	if err := s.removeAll(replaced); err != nil {
		return err
	}
	dirs, _ := s.find(filepath.Dir(loosePattern))
	for _, dir := range dirs {
		_ = os.Remove(s.path(dir)) // it stays if it has a newer object
	}
	return nil
}

// keepNewest rewrites the store with as many of the newest snapshots and changes as fit in room, and returns the others.
func (s *objects) keepNewest(room int64) (dropped []ID, err error) {
	log, err := s.readLog()
	if err != nil {
		return nil, err
	}
	sizes, err := s.sizes()
	if err != nil {
		return nil, err
	}
	log = slices.DeleteFunc(log, func(id ID) bool { return sizes[id] == 0 })
	var live []ID
	fit := 0
	err = s.read(log, func(i int, content []byte) error {
		if room < 0 {
			return nil
		}
		needed, err := blobsOf(content)
		var added []ID
		for _, id := range append(needed, log[i]) {
			if size := sizes[id]; size > 0 {
				room, added = room-size, append(added, id)
				delete(sizes, id)
			}
		}
		if room >= 0 {
			fit, live = i+1, append(live, added...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	kept := log[:fit]
	slices.Reverse(kept)
	return log[fit:], s.rewrite(kept, live)
}

// rewrite leaves the store with only this log and these objects.
func (s *objects) rewrite(log, live []ID) error {
	old, _ := s.find(packPattern)
	name, err := s.pack(live)
	if err != nil {
		return err
	}
	if err := s.write(logFile, []byte(lines(log))); err != nil {
		return err
	}
	return s.removeAll(append([]string{cacheFile}, without(old, name)...)) // the cache first, as it names what is about to go
}

// readLog returns each id once, the most recently kept first.
func (s *objects) readLog() (ids []ID, err error) {
	content, err := os.ReadFile(s.path(logFile))
	seen := map[string]bool{}
	for _, id := range slices.Backward(strings.Fields(string(content))) {
		if !seen[id] {
			seen[id], ids = true, append(ids, ID(id))
		}
	}
	return ids, err
}

// sizes returns the most that each object can take in a pack, with its index.
func (s *objects) sizes() (map[ID]int64, error) {
	const overhead = 64
	listing, err := s.run("", "cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize)")
	sizes := map[ID]int64{}
	for line := range strings.Lines(listing) {
		id, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, _ := strconv.ParseInt(digits, 10, 64)
		sizes[ID(id)] = size + overhead
	}
	return sizes, err
}

// blobsOf returns the contents that a stored manifest or change refers to.
func blobsOf(content []byte) (ids []ID, err error) {
	var record struct {
		manifest
		change
	}
	err = json.Unmarshal(content, &record)
	for _, f := range record.Files {
		ids = append(ids, f.Blob)
	}
	for _, e := range record.Edits {
		ids = append(ids, e.From.Blob, e.To.Blob)
	}
	return ids, err
}
