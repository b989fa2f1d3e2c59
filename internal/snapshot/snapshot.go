// Package snapshot records how a git working tree stands, says what changed between two
// such records, and takes those changes back. It knows nothing of blocks or the database.
//
// A snapshot is the commit that was checked out, and a copy of every file that differs
// from it, so it costs one git status. Comparing two gives a change, which holds both
// versions of each file that differs, and so needs nothing of the repository any more.
// Both are kept in a store: a bare repository of Belay's own, with no refs. Nothing is
// ever written to the person's repository.
//
// The work is done where the files are: each method of Store runs this binary on the host, as Main.
package snapshot

import (
	"io/fs"
	"net/url"
)

// What one snapshot or one change may hold.
const (
	maxFileSize = 8 << 20
	maxFiles    = 20_000
	maxBytes    = 256 << 20
)

// The codes of this package's errors.
const (
	// CodeTooLarge is for more files or bytes than one snapshot may hold.
	CodeTooLarge = "snapshot_too_large"
	// CodeGone is for a snapshot that the store no longer has, or whose commit git has pruned.
	CodeGone = "snapshot_expired"
	// CodeFailed is for anything else.
	CodeFailed = "snapshot_failed"

	codeConflict = "conflict"
)

// ID names a snapshot or a change in its store.
type ID string

// Path is relative to the top of the working tree. It may be any bytes, so in JSON it is escaped.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) { return []byte(url.PathEscape(string(p))), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}

// The modes that git gives files.
const (
	plainMode      = "100644"
	executableMode = "100755"
	linkMode       = "120000"
)

// entry is what is at a path. Its zero value is no file.
// The JSON names here and below are in people's data directories: never change one.
type entry struct {
	Mode string `json:"mode,omitempty"`
	// Perm is unknown, and zero, for a file that was as its commit has it.
	Perm fs.FileMode `json:"perm,omitempty"`
	Blob ID          `json:"blob,omitempty"`
	// Stamp stands in for the Blob of a file that is too large to keep. It changes when the file does.
	Stamp string `json:"stamp,omitempty"`
}

func (e entry) exists() bool    { return e.Mode != "" }
func (e entry) isLeftOut() bool { return e.Stamp != "" }
func (e entry) isRegular() bool { return e.Blob != "" && e.Mode != linkMode }

func (e entry) sameMode(other entry) bool {
	return e.Mode == other.Mode && (e.Perm == other.Perm || e.Perm == 0 || other.Perm == 0)
}

func (e entry) same(other entry) bool {
	return e.Blob == other.Blob && e.Stamp == other.Stamp && e.sameMode(other)
}

type file struct {
	Path Path `json:"path"`
	entry
}

// manifest is a snapshot as it is stored.
type manifest struct {
	// Commit is empty before the first.
	Commit string `json:"commit,omitempty"`
	// Files, in order, are those that the commit does not have byte for byte.
	Files []file `json:"files,omitempty"`
	// Unseen, in order, are the files and directories that git ignores, and nested repositories.
	Unseen      []Path      `json:"unseen,omitempty"`
	Permissions permissions `json:"permissions,omitzero"`
}

// edit is what happened to one path.
type edit struct {
	Path Path  `json:"path"`
	From entry `json:"from,omitzero"`
	To   entry `json:"to,omitzero"`
}

func (e edit) isLeftOut() bool { return e.From.isLeftOut() || e.To.isLeftOut() }

func (e edit) status() string {
	switch {
	case !e.From.exists():
		return "added"
	case !e.To.exists():
		return "deleted"
	default:
		return "modified"
	}
}

// change is some edits, in the order of their paths, as it is stored.
type change struct {
	Edits []edit `json:"edits,omitempty"`
}
