package ptable

import (
	"strings"

	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB in sys/proc.h

// All returns every process that the user can see.
func All() ([]Entry, error) {
	infos, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]Entry, len(infos))
	for i := range infos {
		table[i] = entryOf(&infos[i])
	}
	return table, err
}

// Lookup returns the process that now has this pid.
func Lookup(pid int) (Entry, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(info), nil
}

func entryOf(info *unix.KinfoProc) Entry {
	pid := int(info.Proc.P_pid)
	session, _ := unix.Getsid(pid)
	return Entry{
		Identity: Identity{PID: pid, Start: uint64(info.Proc.P_starttime.Nano())},
		Parent:   int(info.Eproc.Ppid),
		Session:  session,
		Zombie:   info.Proc.P_stat == stateZombie,
	}
}

// Environ returns the variables that a process started with, or none if they
// cannot be read. Its arguments come first.
func Environ(pid int) []string {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(block), "\x00")
}

// BootID differs after every restart of the machine.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// Signal signals this very process, if it still runs.
func (id Identity) Signal(signal unix.Signal) error { return id.signalByPID(signal) }
