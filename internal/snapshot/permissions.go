package snapshot

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
)

// maxOdd bounds the files whose permissions are listed apart.
const maxOdd = 1000

// permissions are those of the tracked files, of which git keeps only one bit. They are read once for each
// commit, so they may be out of date. They serve only to keep a deleted file from coming back less private.
type permissions struct {
	// Usual is what most files have, without the bits for executing.
	Usual fs.FileMode `json:"usual,omitempty"`
	// Odd, in order, are those that differ.
	Odd []file `json:"odd,omitempty"`
}

// of returns zero if it does not know.
func (p permissions) of(path Path, mode string) fs.FileMode {
	perm := p.Usual
	if i, found := slices.BinarySearchFunc(p.Odd, path, func(f file, path Path) int { return cmp.Compare(f.Path, path) }); found {
		perm = p.Odd[i].Perm
	}
	return permFor(mode, entry{Mode: plainMode, Perm: perm})
}

// readPermissions takes the records of git ls-files -v.
func (t *tree) readPermissions(index []string) (p permissions) {
	perms := make([]fs.FileMode, len(index))
	var readers sync.WaitGroup
	share := len(index)/runtime.NumCPU() + 1
	for from := 0; from < len(index); from += share {
		readers.Go(func() {
			for i := from; i < min(from+share, len(index)); i++ {
				if info, err := os.Lstat(t.dir + "/" + index[i][2:]); err == nil && info.Mode().IsRegular() {
					perms[i] = info.Mode().Perm() &^ 0o111
				}
			}
		})
	}
	readers.Wait()

	counts := map[fs.FileMode]int{}
	for _, perm := range perms {
		counts[perm]++
	}
	delete(counts, 0)
	for _, perm := range slices.Sorted(maps.Keys(counts)) {
		if counts[perm] > counts[p.Usual] {
			p.Usual = perm
		}
	}
	for i, perm := range perms {
		if perm != 0 && perm != p.Usual && len(p.Odd) < maxOdd {
			p.Odd = append(p.Odd, file{Path(index[i][2:]), entry{Perm: perm}})
		}
	}
	return p
}
