// Package proc starts, watches and ends process trees, frames their output as
// lines, and reaches the files beside them. Everything above it goes through
// the Host interface, and so does not know on which machine an agent runs.
package proc

import (
	"context"
	"errors"
	"time"
)

// MaxLine is the longest line that is read from a process.
const MaxLine = 64 << 20

const (
	// Self is the command that runs the host's own Belay binary.
	Self = "{{belay}}"
	// FilesDir stands, in an argument or an environment value, for the private
	// directory that holds a Spec's Files.
	FilesDir = "{{belay-files}}"
)

// Errors that a Host returns, wrapped. Files return fs.ErrNotExist as usual.
var (
	ErrNoCommand   = errors.New("command not found")
	ErrNoDir       = errors.New("working directory not found")
	ErrGone        = errors.New("the process is gone")
	ErrUnreachable = errors.New("the host does not answer")
)

// Hosts finds a host by its worker name. The empty name is the default host.
type Hosts interface {
	Host(worker string) (Host, error)
}

// Host is a machine that runs agents.
type Host interface {
	Files

	// Start runs a command under a keeper. ctx bounds only the start.
	Start(ctx context.Context, spec Spec) (Process, error)
	// Attach takes over a durable process that an earlier server started, with
	// its output after cursor. It returns ErrGone if there is none to take over.
	Attach(ctx context.Context, id string, cursor uint64) (Process, error)
	// Run runs a short command, such as git, to its end. A non-zero exit is no error.
	Run(ctx context.Context, command Command) (Captured, error)
	// LookPath resolves a command as Start would, or returns ErrNoCommand.
	LookPath(ctx context.Context, command string) (string, error)
	// Getenv returns a variable of the environment that agents inherit.
	Getenv(ctx context.Context, name string) (string, error)
	// Info describes the host.
	Info(ctx context.Context) (Info, error)
}

// Info is what does not change while a host is up.
type Info struct {
	Home       string // the user's home directory
	WorkDir    string // where a block works unless it says otherwise
	DataDir    string // the host's own private directory
	ToolsURL   string // where agents on this host reach the server's MCP tools
	Privileged bool   // agents run as root
}

// Files reaches a host's file system. Paths are absolute.
type Files interface {
	// Stat follows symbolic links; the Path of its answer has them resolved.
	Stat(ctx context.Context, path string) (FileInfo, error)
	// List returns a directory's entries in name order.
	List(ctx context.Context, dir string) ([]FileInfo, error)
	// Glob returns what matches a filepath.Match pattern below dir, which is taken literally.
	Glob(ctx context.Context, dir, pattern string) ([]FileInfo, error)
	// ReadAt returns up to limit bytes from offset: fewer only at the end of the file.
	ReadAt(ctx context.Context, path string, offset int64, limit int) ([]byte, error)
	// WriteAt truncates a file to offset and appends data, creating the file
	// (0600) and its directories (0700) if need be.
	WriteAt(ctx context.Context, path string, offset int64, data []byte) error
	Rename(ctx context.Context, from, to string) error
	// Remove deletes a file or an empty directory.
	Remove(ctx context.Context, path string) error
	// RemoveAll deletes whatever is at a path, and follows no link in it. It works on a full disk, where no process can start.
	RemoveAll(ctx context.Context, path string) error
}

// FileInfo describes a file or a directory.
type FileInfo struct {
	Path    string
	Size    int64
	ModTime time.Time
	IsDir   bool
}

// Command is a program to run. It gets the host's environment, less Belay's
// own settings and Unset, plus Env.
type Command struct {
	Path  string // a path, a name to find on PATH, or Self
	Args  []string
	Dir   string
	Env   map[string]string
	Unset []string
	// Direct lists hosts that the program must reach without any proxy that its environment names.
	Direct []string `json:",omitempty"`
}

// Captured is the outcome of Host.Run.
type Captured struct {
	Code      int
	Stdout    []byte
	Stderr    []byte
	Truncated bool // an output passed the host's limit, and only its beginning is here
}

// Spec is a process to start.
type Spec struct {
	Command
	// ID is unique to this process, and is safe as a file name.
	ID string
	// Files are written, by name, to FilesDir, which lasts exactly as long as the process.
	Files map[string][]byte
	// Timeout, unless zero, is when the host kills the tree.
	Timeout time.Duration
	// LineLimit, unless zero, takes the place of MaxLine.
	LineLimit int `json:",omitempty"`
	// Brief says that it is no agent, but one of a string of short commands, which may have the same keeper in turn.
	Brief bool `json:",omitempty"`
}

// Process is a running agent and all its descendants. Only Lingering waits
// for the process, and every method is safe after the exit.
type Process interface {
	// PID is the agent's own pid, on its host.
	PID() int
	// Durable reports whether the process outlives the server and can be attached again.
	Durable() bool
	// Output delivers lines in the order read. The last value has Exit set, and
	// comes once the whole tree is gone; the channel is then closed. It must be
	// received, unless after Detach.
	Output() <-chan Output
	// Ack says that everything up to an Output's cursor is stored.
	Ack(cursor uint64)
	// Write queues input. Seq counts from 1; input whose Seq was seen before is dropped.
	Write(input Input)
	// Terminate sends the agent SIGTERM, and kills the tree after grace.
	Terminate(grace time.Duration)
	// Kill kills the tree at once.
	Kill()
	// Lingering reports whether a command that the agent started still runs,
	// such as a dev server. The agent's own helpers and MCP servers do not count.
	Lingering(ctx context.Context) (bool, error)
	// Detach stops reading a durable process and leaves it running. Any other is killed.
	Detach()
}

// Input is bytes for a process's stdin. It is stored until a durable process has it.
type Input struct {
	Seq   uint64 `json:"Seq"`
	Data  []byte `json:"Data"`
	Close bool   `json:"Close"` // close stdin after Data
}

// Output is what a process has printed since the last Output.
type Output struct {
	Lines  []Line
	Cursor uint64
	// Trickle says that the lines are a little more of a slow and steady flow, such as a model's words.
	Trickle bool
	// Written is the Seq of the last Input that has reached a durable process's
	// host. Later ones are kept, and written again after Attach.
	Written uint64
	// Silent is set on an Output that says only that the host has stopped
	// answering. The next Output, which may be empty, says that it is back.
	Silent bool
	Exit   *Exit
}

// Line is one line of output, without its line ending. It may be any bytes.
// The lines of an Output share their memory: clone a part that is kept for long.
type Line struct {
	Text   string
	Stderr bool
	// Dropped is the size of a line that was longer than the limit. Text is then its beginning.
	Dropped int64
}

// Exit is how a process ended.
type Exit struct {
	Code     int    // -1 after a signal
	Signal   string // such as "SIGKILL"
	TimedOut bool   // Spec.Timeout passed
	Lost     bool   // its host died, and took it along
	Cause    string // why the host ended it unasked, if it did
}
