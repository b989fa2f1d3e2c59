package ptable

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Positions in /proc/PID/stat, counted from the field after the command's name.
const (
	statState   = 0
	statParent  = 1
	statSession = 3
	statStart   = 19
)

// All returns every process that the user can see.
func All() ([]Entry, error) {
	names, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []Entry
	for _, name := range names {
		pid, err := strconv.Atoi(name.Name())
		if err != nil {
			continue
		}
		entry, err := Lookup(pid)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			return nil, err // a short table would pass for "no survivors"
		}
		if err == nil {
			table = append(table, entry)
		}
	}
	return table, nil
}

// Lookup returns the process that now has this pid.
func Lookup(pid int) (Entry, error) {
	stat, err := os.ReadFile(procFile(pid, "stat"))
	if err != nil {
		return Entry{}, err
	}
	// The name may hold spaces and parentheses.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= statStart {
		return Entry{}, unix.ESRCH
	}
	parent, parentErr := strconv.Atoi(fields[statParent])
	session, sessionErr := strconv.Atoi(fields[statSession])
	start, startErr := strconv.ParseUint(fields[statStart], 10, 64)
	return Entry{
		Identity: Identity{PID: pid, Start: start},
		Parent:   parent,
		Session:  session,
		Zombie:   fields[statState] == "Z" || fields[statState] == "X",
	}, errors.Join(parentErr, sessionErr, startErr)
}

// OwnChildren returns the pids of the caller's children, adopted ones included.
func OwnChildren() []int {
	self := os.Getpid()
	var pids []int
	threads, _ := os.ReadDir(procFile(self, "task"))
	for _, thread := range threads {
		list, _ := os.ReadFile(procFile(self, "task/"+thread.Name()+"/children"))
		for field := range strings.FieldsSeq(string(list)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	if len(pids) > 0 {
		return pids
	}
	// Some kernels are built without those lists.
	table, _ := All()
	for _, entry := range table {
		if entry.Parent == self {
			pids = append(pids, entry.PID)
		}
	}
	return pids
}

// Environ returns the variables that a process started with, or none if they cannot be read.
func Environ(pid int) []string {
	block, _ := os.ReadFile(procFile(pid, "environ"))
	return strings.Split(string(block), "\x00")
}

// BootID differs after every restart of the machine.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// Signal signals this very process, if it still runs.
func (id Identity) Signal(signal unix.Signal) error {
	// The descriptor pins the process, so the pid cannot change hands between the check and the signal.
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return id.signalByPID(signal)
	}
	defer unix.Close(fd)
	if !id.Alive() {
		return nil
	}
	return ignoreGone(unix.PidfdSendSignal(fd, signal, nil, 0))
}

func procFile(pid int, name string) string {
	return "/proc/" + strconv.Itoa(pid) + "/" + name
}
