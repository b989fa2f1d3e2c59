// Package compat tests the two promises to users: a program written against a
// release keeps working, and a data directory written by one opens whole.
//
// Each folder in testdata is a record of one release, and is never changed.
// To add one: go test ./internal/compat -run TestRecord -record NAME
package compat
