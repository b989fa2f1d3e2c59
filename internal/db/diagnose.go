//go:build cgo

package db

import (
	"errors"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

func diagnose(err error) diagnosis {
	cause, ok := errors.AsType[sqlite3.Error](err)
	switch {
	case !ok:
		return notSQLite
	case cause.Code == sqlite3.ErrConstraint || cause.Code == sqlite3.ErrError:
		return badStatement
	case cause.Code == sqlite3.ErrFull || cause.SystemErrno == syscall.ENOSPC || cause.SystemErrno == syscall.EDQUOT:
		return diskFull
	case cause.Code == sqlite3.ErrCorrupt || cause.Code == sqlite3.ErrNotADB:
		return damage
	default:
		return otherFailure
	}
}
