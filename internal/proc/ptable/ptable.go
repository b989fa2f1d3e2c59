// Package ptable reads the system's process table, and signals a process only
// after checking that its pid has not passed to another.
//
// Keepers import it, so it keeps to the imports that package keeper allows.
package ptable

import (
	"errors"
	"syscall"
)

// Identity names one process for as long as the machine stays up.
type Identity struct {
	PID   int
	Start uint64 // when it started, in the system's own unit
}

// Entry is a row of the table.
type Entry struct {
	Identity
	Parent  int
	Session int
	Zombie  bool
}

// Identify returns the identity of the process that now has this pid.
func Identify(pid int) Identity {
	entry, _ := Lookup(pid) // if there is none, the identity is never alive
	return Identity{PID: pid, Start: entry.Start}
}

// Alive reports whether this very process still runs.
func (id Identity) Alive() bool {
	entry, err := Lookup(id.PID)
	return err == nil && entry.Start == id.Start && !entry.Zombie
}

// Kill sends SIGKILL to this very process, if it still runs.
func (id Identity) Kill() error { return id.Signal(syscall.SIGKILL) }

func (id Identity) signalByPID(signal syscall.Signal) error {
	if !id.Alive() {
		return nil
	}
	return ignoreGone(syscall.Kill(id.PID, signal))
}

// Family returns the entries that isRoot accepts, and all their descendants. Zombies are left out.
func Family(table []Entry, isRoot func(Entry) bool) []Entry {
	var family []Entry
	children := map[int][]Entry{}
	for _, entry := range table {
		switch {
		case entry.Zombie:
		case isRoot(entry):
			family = append(family, entry)
		default:
			children[entry.Parent] = append(children[entry.Parent], entry)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
		delete(children, family[i].PID)
	}
	return family
}

func ignoreGone(err error) error {
	if errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}
