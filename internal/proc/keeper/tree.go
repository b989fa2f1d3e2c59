package keeper

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/proc/ptable"
)

// Tree is the server's side of a keeper: a running command and its descendants.
// The caller closes the three files, and calls Wait once.
type Tree struct {
	PID                   int // the command's
	Stdin, Stdout, Stderr *os.File

	keeper   *child
	spares   *Spares
	stateDir string
	lifeline *os.File
	reports  *bufio.Reader

	mu     sync.Mutex
	killAt time.Time
}

// Start runs a job under a keeper. ctx bounds only the start.
func (s *Spares) Start(ctx context.Context, job Job) (*Tree, error) {
	job.Brief = job.Brief && hasSpares
	t, err := s.open(job.Brief)
	if err != nil {
		return nil, err
	}
	t.stateDir = job.StateDir
	stop := context.AfterFunc(ctx, func() { _ = t.lifeline.SetDeadline(time.Now()) })
	send(t.lifeline, job.messages()...)
	report, err := receive(t.reports)
	switch {
	case !stop():
		err = ctx.Err()
	case err != nil:
		err = errors.New("its keeper died at the start")
	case report.text(0) == verbFailed:
		err = &startError{errno: syscall.Errno(report.number(1)), text: report.text(2)}
	default:
		t.PID = int(report.number(1))
		return t, nil
	}
	t.abandon()
	closeAll(t.Stdin, t.Stdout, t.Stderr)
	return nil, err
}

// open gives a job's descriptors to a keeper: a spare if it may have one, and otherwise a new one.
func (s *Spares) open(brief bool) (*Tree, error) {
	ours, theirs, err := channels()
	if err != nil {
		return nil, err
	}
	defer closeFDs(theirs)
	fds := slices.Concat(theirs, ours[1:3])
	var keeper *child
	if brief {
		keeper = s.hire(fds)
	}
	if keeper == nil {
		if keeper, err = spawn(fds, brief); err != nil {
			closeFDs(ours)
			return nil, errors.New("start a keeper: " + err.Error())
		}
	}
	t := &Tree{
		Stdin:    pollable(ours[0], "stdin"),
		Stdout:   pollable(ours[1], "stdout"),
		Stderr:   pollable(ours[2], "stderr"),
		lifeline: pollable(ours[lifelineFD], "lifeline"),
		keeper:   keeper,
		spares:   s,
	}
	t.reports = bufio.NewReaderSize(t.lifeline, 128)
	return t, nil
}

func spawn(fds []int, brief bool) (*child, error) {
	executable, err := Executable()
	if err != nil {
		return nil, err
	}
	var files []uintptr
	for _, fd := range fds {
		files = append(files, uintptr(fd))
	}
	c := &child{next: noSocket}
	if brief {
		ends, err := socketPair()
		if err != nil {
			return nil, err
		}
		defer closeFDs(ends[1:])
		c.next, files = ends[0], append(files, uintptr(ends[1]))
	}
	pid, err := syscall.ForkExec(executable, []string{name}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=1"},
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true}, // out of reach of the terminal's Ctrl-C
	})
	if err != nil {
		c.closeSocket()
		return nil, err
	}
	c.Identity = ptable.Identify(pid)
	return c, nil
}

// channels returns both ends of stdin, stdout, stderr and the lifeline.
func channels() (ours, theirs []int, err error) {
	for fd, open := range []func() ([2]int, error){pipe, pipe, pipe, socketPair} {
		ends, err := open()
		if err != nil {
			closeFDs(slices.Concat(ours, theirs))
			return nil, nil, os.NewSyscallError("pipe", err)
		}
		if fd == syscall.Stdin {
			slices.Reverse(ends[:])
		}
		ours, theirs = append(ours, ends[0]), append(theirs, ends[1])
	}
	return ours, theirs, nil
}

func pipe() ([2]int, error) {
	return closeOnExec(func() (ends [2]int, err error) {
		err = syscall.Pipe(ends[:])
		return ends, err
	})
}

func socketPair() ([2]int, error) {
	return closeOnExec(func() ([2]int, error) { return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) })
}

// closeOnExec opens two descriptors that no other child inherits.
func closeOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	return ends, err
}

// pollable returns a file that takes deadlines, and waits without holding a thread.
func pollable(fd int, name string) *os.File {
	_ = syscall.SetNonblock(fd, true) // fails only for a bad descriptor
	return os.NewFile(uintptr(fd), name)
}

func closeFDs(fds []int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// End sends the command SIGTERM and kills the tree after grace, or with no
// grace kills it at once. It does not wait, and never puts off an earlier End.
func (t *Tree) End(grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := time.Now().Add(grace)
	if !t.killAt.IsZero() && !at.Before(t.killAt) {
		return
	}
	t.killAt = at
	// Wait takes over from a keeper that does not answer, such as a stopped one.
	_ = t.lifeline.SetDeadline(at.Add(2 * killPatience))
	send(t.lifeline, message{verbEnd, itoa(grace)})
}

// Wait returns once the whole tree is gone.
func (t *Tree) Wait() Outcome {
	report, err := receive(t.reports)
	if err != nil {
		t.abandon()
		return Outcome{Status: killed, Cause: "its keeper was killed"}
	}
	closeAll(t.lifeline)
	outcome := outcomeOf(report)
	if t.keeper.next != noSocket && outcome.Cause == "" {
		t.spares.add(t.keeper)
	} else {
		t.keeper.end()
	}
	return outcome
}

// abandon ends the tree without its keeper's help.
func (t *Tree) abandon() {
	t.keeper.end()
	closeAll(t.lifeline)
	// If this fails the record stays, for the sweep at the next start.
	_, _ = Sweep(context.Background(), t.stateDir)
}

// Lingering reports whether the tree has a process that has left the command's
// session, or lost its parent. Agents run each shell command in a new session,
// and their helpers and MCP servers in their own.
func (t *Tree) Lingering() (bool, error) {
	table, err := ptable.All()
	if err != nil {
		return false, err
	}
	family := ptable.Family(table, func(entry ptable.Entry) bool { return entry.Identity == t.keeper.Identity })
	i := slices.IndexFunc(family, func(entry ptable.Entry) bool { return entry.PID == t.PID })
	if i < 0 {
		return false, nil
	}
	return slices.ContainsFunc(family[1:], func(entry ptable.Entry) bool {
		return entry.PID != t.PID && (entry.Session != family[i].Session || entry.Parent == t.keeper.PID)
	}), nil
}
