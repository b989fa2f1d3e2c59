package agent

import (
	"context"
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

// Importer turns the lines of a session's main file into events: each message
// once, with its time, and nothing for bookkeeping. It may start at any line.
type Importer interface {
	// Line takes a line that is valid JSON.
	Line(line string) []event.Event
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
