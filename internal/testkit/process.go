package testkit

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc/ptable"
)

// Process is one particular process, even after its pid has passed to another.
type Process struct{ ptable.Identity }

// FindProcess returns the process that now has a pid.
func FindProcess(t testing.TB, pid int) Process {
	t.Helper()
	entry, err := ptable.Lookup(pid)
	require.NoError(t, err, "process %d", pid)
	return Process{entry.Identity}
}

// WaitForPIDFile waits until a file holds a pid, as after `echo $$ > file`, and returns that process.
func WaitForPIDFile(t testing.TB, path string) Process {
	t.Helper()
	var pid int
	WaitFor(t, "a pid in "+path, func() bool {
		text, _ := os.ReadFile(path)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return FindProcess(t, pid)
}

// Reaped reports whether nothing is left of the process, not even a zombie.
func (p Process) Reaped() bool {
	entry, err := ptable.Lookup(p.PID)
	return err != nil || entry.Start != p.Start
}

// WaitGone waits until none of the processes runs.
func WaitGone(t testing.TB, processes ...Process) {
	t.Helper()
	WaitFor(t, fmt.Sprint("the end of ", processes), func() bool { return !slices.ContainsFunc(processes, Process.Alive) })
}

// Processes returns what the server has started and is still running: its
// descendants, and whatever has left them but works in the sandbox.
func (s *Server) Processes() []Process {
	table, err := ptable.All()
	require.NoError(s.t, err)
	var found []Process
	for _, entry := range ptable.Family(table, s.started) {
		if entry.Identity != s.process.Identity {
			found = append(found, Process{entry.Identity})
		}
	}
	return found
}

func (s *Server) started(entry ptable.Entry) bool {
	cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", entry.PID))
	return entry.Identity == s.process.Identity || slices.Contains(s.orphans, Process{entry.Identity}) ||
		strings.HasPrefix(cwd+"/", s.Work+"/") && entry.PID != os.Getpid()
}

// WaitNoProcesses waits until nothing that the server started is left.
func (s *Server) WaitNoProcesses() {
	s.t.Helper()
	WaitFor(s.t, "the end of the server's processes", func() bool { return len(s.Processes()) == 0 })
}

// RSS returns the server's resident memory in bytes, now and at its peak. It needs Linux.
func (s *Server) RSS() (now, peak int64) {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	if err != nil {
		s.t.Skip("measuring memory needs /proc")
	}
	for line := range strings.Lines(string(status)) {
		_, _ = fmt.Sscanf(line, "VmRSS: %d", &now)
		_, _ = fmt.Sscanf(line, "VmHWM: %d", &peak)
	}
	return now << 10, peak << 10
}
