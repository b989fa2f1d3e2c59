package db

import (
	"fmt"

	"github.com/belay/belay/internal/fault"
)

// diagnosis is what an error says of the database. Those after badStatement are the machine's fault.
type diagnosis int

const (
	notSQLite diagnosis = iota
	badStatement
	diskFull
	damage
	otherFailure
)

// Explain turns a failure of the machine under the database into an error that
// a user can act on, and returns any other as it is.
func Explain(err error) error {
	switch diagnose(err) {
	case diskFull:
		return fault.New(fault.StorageFull, "storage_full", "cannot store: the disk under the data directory is full")
	case damage:
		return fault.New(fault.Unavailable, "storage_damaged", "the database is damaged: stop Belay, and restore a backup")
	case otherFailure:
		return fault.New(fault.Unavailable, "storage_failed", "the database cannot be used: %v", err)
	default:
		return err
	}
}

// IsMachinesFault reports whether an error comes from the disk or the file, and so from no one row.
func IsMachinesFault(err error) bool {
	return diagnose(err) > badStatement || fault.Is(err, fault.StorageFull) || fault.Is(err, fault.Unavailable)
}

// IsDamage reports whether SQLite found a database's file to be damaged.
func IsDamage(err error) bool { return diagnose(err) == damage }

// While says what was being done when something failed. It returns nil for nil.
func While(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
