// Package fault defines errors that are safe to show to a user. Each has a
// kind, which the API maps to an HTTP status, and a stable code.
package fault

import (
	"errors"
	"fmt"
)

// Kind says whose problem an error is, and so what a caller can do about it.
type Kind int

// The kinds of error.
const (
	Malformed    Kind = iota + 1 // the request cannot be parsed
	Unauthorized                 // no valid token
	Forbidden                    // the token or origin may not do this
	NotFound                     // no such thing
	Conflict                     // wrong state
	TooLarge                     // over a stated limit
	Invalid                      // well-formed, but a value is wrong
	Unavailable                  // may work later
	StorageFull                  // no room to store it
)

// Error is a failure with a stable code and a detail that names its cause.
type Error struct {
	Kind   Kind
	Code   string
	Detail string
	// Files are those at fault, if any are.
	Files []string
}

func (e *Error) Error() string { return e.Detail }

// New returns an *Error whose detail is formatted like fmt.Sprintf.
func New(kind Kind, code, format string, args ...any) error {
	return &Error{Kind: kind, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Field reports an invalid value, naming the field that holds it.
func Field(field, format string, args ...any) error {
	return New(Invalid, "invalid_value", "%s: %s", field, fmt.Sprintf(format, args...))
}

// ShuttingDown refuses work that comes too late.
func ShuttingDown() error { return New(Unavailable, "shutting_down", "the server is shutting down") }

// OKIfDeleted drops a NotFound error, for work that is moot once its block has gone.
func OKIfDeleted(err error) error {
	if Is(err, NotFound) {
		return nil
	}
	return err
}

// Is reports whether err is, or wraps, an *Error of the given kind.
func Is(err error, kind Kind) bool {
	var e *Error
	return errors.As(err, &e) && e.Kind == kind
}

// HasCode reports whether err is, or wraps, an *Error with the given code.
func HasCode(err error, code string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
