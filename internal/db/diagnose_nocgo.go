//go:build !cgo

package db

// Without cgo the driver has no error type, and opens nothing. This lets the
// whole server be type-checked for a system whose C compiler is not at hand.
func diagnose(error) diagnosis { return notSQLite }
