package agent

import (
	"context"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Store knows how a CLI keeps its conversations on disk: as files of JSON
// lines, below one root directory.
type Store interface {
	// Root returns that directory. getenv reads the agent's environment.
	Root(getenv func(name string) string, home string) string
	// Locate returns a session's files, the main one first, or none if it is not there.
	Locate(ctx context.Context, files proc.Files, root string, session SessionRef) ([]proc.FileInfo, error)
	// Place returns the path at which the CLI would find one of a session's
	// files. was is where Locate once found it, relative to the root, when it
	// belonged to the session from: that differs after a move or a fork.
	Place(ctx context.Context, files proc.Files, root, was string, from, to SessionRef) (string, error)
	// Rekey returns a line of from's files as it should read in a fork or move to another session.
	Rekey(line string, from, to SessionRef) string
	// Scan returns the main file of every session below root, without reading any.
	Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error)
	// Describe reads a bounded part of a main file. ok is false if it holds no conversation.
	Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (summary SessionSummary, ok bool, err error)
	// NewImporter returns a reader of one main file.
	NewImporter() Importer
	// TerminalArgs returns the arguments that continue a session in a terminal.
	TerminalArgs(sessionID string) []string
}

// SessionRef identifies a conversation of a CLI. Cwd has its symbolic links resolved.
type SessionRef struct {
	ID  string
	Cwd string
}

// SessionSummary describes a conversation found on disk.
type SessionSummary struct {
	SessionID string    `json:"session_id"`
	Cwd       string    `json:"cwd"`
	Title     string    `json:"title"`
	UpdatedAt time.Time `json:"updated_at"`
}

// LinePadding may stand before a line that is whole: an editor's byte-order mark, or the zeros that a power cut leaves.
const LinePadding = "\uFEFF\x00"

// Importer turns the lines of a session's main file into events: each message
// once, with its time, and nothing for what it knows to be bookkeeping. It may
// start at any line.
//
// A turn has a result only if it failed or was cancelled. A row of a kind that
// is not known gives a raw event, whose Name is that kind.
type Importer interface {
	// Line takes a line that is valid JSON.
	Line(line string) []event.Event
}

// TypedCallPrefix begins the id of an imported shell command that a person ran, and not the model.
const TypedCallPrefix = "typed-"

// IsTypedCall reports whether an event is such a command.
func IsTypedCall(ev event.Event) bool {
	return ev.Type == event.TypeToolCall && strings.HasPrefix(ev.CallID, TypedCallPrefix)
}

// Indexed is a Store whose CLI keeps the names of conversations apart from their files.
type Indexed interface {
	// Titles returns those names by session id. They take the place of what Describe says.
	Titles(ctx context.Context, files proc.Files, root string) (map[string]string, error)
}

// Converting is a Store whose CLI once kept conversations in another format than
// lines. Scan and Locate return such a file if the session has no other.
type Converting interface {
	// LinesPath returns where a main file's lines belong: its own path, unless it is in the old format.
	LinesPath(file proc.FileInfo) string
	// Convert yields the lines for a file in the old format. If that is damaged, the last of them is not valid JSON.
	Convert(old io.Reader) iter.Seq2[string, error]
}

// Chained is a Store whose lines each name the line that they follow. With it,
// a file that has lost some lines can be joined up again.
type Chained interface {
	// LinkFields returns the members that hold a line's own id and its parent's.
	LinkFields() (id, parent string)
}

// Expiring is a Store whose CLI, as it starts, deletes the conversations that
// are old by their own account, even the one that it is about to resume.
type Expiring interface {
	// Renewal returns the line that marks a conversation as used at a time.
	Renewal(now time.Time) string
}

// TurnMarking is a Store whose CLI writes some lines of a turn before that of its prompt.
type TurnMarking interface {
	// OpensTurn reports whether a line is of that kind.
	OpensTurn(line string) bool
}
