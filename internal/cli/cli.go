// Package cli is the client commands. They speak to a server over HTTP, as any
// script could. Data goes to stdout, and everything meant for a person to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Commands is embedded in the program's kong grammar, which must bind a Version and an OwnServer.
type Commands struct {
	New       newCommand     `cmd:"" help:"Start a session on a prompt: one for each agent, each in a worktree."`
	RunPrompt runCommand     `cmd:"" name:"run" help:"Give an agent one prompt, and print its answer."`
	Batch     batchCommand   `cmd:"" help:"Run every item of a JSONL or CSV file, and print the results."`
	Ls        listCommand    `cmd:"" help:"List sessions and runs, or batches."`
	Send      sendCommand    `cmd:"" help:"Send a session a message, and print its answer."`
	Tail      tailCommand    `cmd:"" help:"Print a block's latest events."`
	Stop      stopCommand    `cmd:"" help:"Stop sessions, runs or batches."`
	Approve   approveCommand `cmd:"" help:"Approve the set-up and teardown commands of a project."`
	Backup    backupCommand  `cmd:"" help:"Save a consistent copy of the server's database."`
	Token     tokenCommand   `cmd:"" help:"Print the server's token."`
	Doctor    doctorCommand  `cmd:"" help:"Show which agents are installed and logged in."`
	Version   versionCommand `cmd:"" help:"Print the version."`
}

// Version is that of this program.
type Version string

// The exit statuses. The last two are those of timeout(1), and of a shell after Ctrl-C.
const (
	exitFailed      = 1
	exitRefused     = 2
	exitNoServer    = 3
	exitNeedsPerson = 4
	exitUngraded    = 5
	exitTimeout     = 124
	exitCancelled   = 130
)

// exitError is a failure with an exit status of its own.
type exitError struct {
	status  int
	message string
}

func (e *exitError) Error() string { return inert(e.message) }

// ExitCode implements kong.ExitCoder.
func (e *exitError) ExitCode() int { return e.status }

func exit(status int, format string, args ...any) error {
	return &exitError{status, fmt.Sprintf(format, args...)}
}

func refused(err error) error { return exit(exitRefused, "%v", err) }

func hasStatus(err error, status int) bool {
	known, ok := errors.AsType[*exitError](err)
	return ok && known.status == status
}

// untilInterrupt ends at the first Ctrl-C, SIGTERM or hang-up. A second one ends the program.
func untilInterrupt() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
