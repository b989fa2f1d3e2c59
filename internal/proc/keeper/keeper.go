// Package keeper runs a command under a keeper: this same binary, executed
// again, as the command's parent. When told to, when the command exits, or when
// its lifeline to the server closes, the keeper ends every descendant and
// reports how the command exited. After a brief job it may be given another: see Spares.
//
// The keeper takes over from this package's init, so any binary that imports
// the package can be its own keeper, and most other packages are never
// initialised in one. Go initialises packages in the order of their import
// paths as their imports become ready, so to stay early and small this one
// imports nothing that sorts after os/signal and needs os, such as
// path/filepath, nor anything that imports those, such as os/exec and net/http.
package keeper

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc/ptable"
)

// name is a keeper's argv[0].
const name = "belay-keeper"

// The places of a job's descriptors, after the three that are passed on to the command. A keeper inherits its first job's under these numbers.
const (
	lifelineFD = 3 + iota
	stdoutReaderFD
	stderrReaderFD
	jobFDs
)

// nextJobFD is the socket on which a keeper whose first job is brief waits for more.
const nextJobFD = jobFDs

const (
	// orphanGrace is how long a command has to save its work once the server is gone.
	orphanGrace = 3 * time.Second
	// killPatience bounds the wait for a process that SIGKILL does not end:
	// another user's, or one that is stuck in the kernel.
	killPatience = 5 * time.Second
)

func init() {
	if len(os.Args) > 0 && os.Args[0] == name {
		serve()
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

type keeper struct {
	fds        []int
	job        Job
	record     record
	childExits chan os.Signal
	stops      chan os.Signal
	deadline   *time.Timer
	killAt     time.Time
	reaped     bool
	orphaned   bool // the server has gone
	outcome    Outcome
}

func serve() {
	syscall.CloseOnExec(nextJobFD)
	fds := []int{0, 1, 2, lifelineFD, stdoutReaderFD, stderrReaderFD}
	for len(fds) == jobFDs && keep(fds) {
		fds = awaitJob()
	}
}

// keep sees one job to its end, and reports whether the keeper is to wait for another.
func keep(fds []int) (stays bool) {
	for _, fd := range fds {
		syscall.CloseOnExec(fd)
	}
	k := &keeper{fds: fds, childExits: make(chan os.Signal, 1), stops: make(chan os.Signal, 1), deadline: time.NewTimer(time.Hour)}
	k.deadline.Stop()
	// Handled, not ignored: the command would inherit an ignored signal.
	signal.Notify(k.childExits, syscall.SIGCHLD)
	signal.Notify(k.stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(k.childExits)
	defer signal.Stop(k.stops) // which then end a spare, and not its next job

	lifeline := os.NewFile(uintptr(fds[lifelineFD]), "lifeline")
	defer lifeline.Close()
	orders := bufio.NewReader(lifeline)
	var err error
	if k.job, err = readJob(orders); err != nil {
		return false
	}
	if err := k.start(); err != nil {
		_ = os.RemoveAll(k.job.StateDir) // or else the next sweep will
		send(lifeline, failure(err))
		return false
	}
	send(lifeline, message{verbStarted, itoa(k.record.command.PID)})
	if k.job.Brief {
		k.watch(orders)
	} else {
		withoutNewFiles(func() { k.watch(orders) })
	}
	k.endTree()
	_ = os.RemoveAll(k.job.StateDir)
	send(lifeline, k.outcome.message())
	if !k.job.Brief || k.orphaned {
		return false
	}
	closeFDs(fds[:lifelineFD])
	closeFDs(fds[lifelineFD+1:])
	return true
}

func (k *keeper) start() error {
	if err := becomeKeeper(); err != nil {
		return err
	}
	if err := os.MkdirAll(FilesDir(k.job.StateDir), 0o700); err != nil {
		return err
	}
	for file, data := range k.job.Files {
		if err := os.WriteFile(FilesDir(k.job.StateDir)+"/"+file, data, 0o600); err != nil {
			return err
		}
	}
	k.record = newRecord()
	if err := k.record.save(k.job.StateDir); err != nil {
		return err
	}
	pid, err := syscall.ForkExec(k.job.Path, k.job.Argv, &syscall.ProcAttr{
		Dir:   k.job.Dir,
		Env:   append(k.job.Env, k.record.marker),
		Files: []uintptr{uintptr(k.fds[0]), uintptr(k.fds[1]), uintptr(k.fds[2])},
		Sys:   commandAttributes(),
	})
	if err != nil {
		return err
	}
	k.record.command = ptable.Identify(pid)
	_ = k.record.save(k.job.StateDir) // the marker alone will do
	return nil
}

// watch returns when the command has exited, or its time is up.
func (k *keeper) watch(orders *bufio.Reader) {
	graces, done := make(chan time.Duration), make(chan struct{})
	defer close(done)
	go readGraces(orders, graces, done)
	var timeout <-chan time.Time
	if k.job.Timeout > 0 {
		timeout = time.After(k.job.Timeout)
	}
	for !k.reaped {
		select {
		case <-k.childExits:
			k.reap()
		case grace, connected := <-graces:
			if !connected {
				graces, grace, k.orphaned = nil, orphanGrace, true
				// A command whose output has no reader is slow to exit, or never does.
				go discard(k.fds[stdoutReaderFD])
				go discard(k.fds[stderrReaderFD])
			}
			if grace <= 0 {
				return
			}
			k.terminate(grace)
		case stop := <-k.stops:
			if number, ok := stop.(syscall.Signal); ok && k.killAt.IsZero() {
				k.outcome.Cause = "its keeper was sent " + unix.SignalName(number)
			}
			k.terminate(orphanGrace)
		case <-timeout:
			k.reap()
			k.outcome.TimedOut = !k.reaped
			return
		case <-k.deadline.C:
			return
		}
	}
}

// withoutNewFiles runs f while no file can be opened. nats-server's pse package
// is initialised before this one, and samples /proc every second until a read
// fails: in a keeper that would be all of its CPU time and most of its heap.
// No command may be started afterwards, as it would inherit the limit that Go has raised.
func withoutNewFiles(f func()) {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max})
		defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) //nolint:errcheck // a soft limit can always be put back
	}
	f()
}

// terminate sends the command SIGTERM, once, and brings the deadline forward to grace from now.
func (k *keeper) terminate(grace time.Duration) {
	if k.killAt.IsZero() {
		_ = syscall.Kill(k.record.command.PID, syscall.SIGTERM) // an unreaped child keeps its pid
	}
	if at := time.Now().Add(grace); k.killAt.IsZero() || at.Before(k.killAt) {
		k.killAt = at
		k.deadline.Reset(grace)
	}
}

// endTree kills and reaps until no descendant is left.
func (k *keeper) endTree() {
	if !k.reaped {
		_ = syscall.Kill(-k.record.command.PID, syscall.SIGKILL)
	}
	giveUp := time.After(killPatience)
	for killRemaining(k.record, k.reap()) {
		select {
		case <-k.childExits:
		case <-time.After(sweepInterval):
		case <-giveUp:
			if !k.reaped {
				k.outcome.Status = killed
			}
			k.outcome.Cause = "a process that it started could not be killed"
			return
		}
	}
}

// reap collects the children that have exited, and reports whether any child is left.
func (k *keeper) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || pid == 0:
			return err == nil
		case pid == k.record.command.PID && !k.reaped:
			k.reaped, k.outcome.Status = true, status
		}
	}
}

func readGraces(orders *bufio.Reader, graces chan<- time.Duration, done <-chan struct{}) {
	defer close(graces)
	for {
		order, err := receive(orders)
		if err != nil {
			return
		}
		select {
		case graces <- time.Duration(order.number(1)):
		case <-done:
			return
		}
	}
}

func discard(fd int) {
	_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "output"))
}
