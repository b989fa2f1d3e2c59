package proc

import "context"

type patienceKey struct{}

// Patiently returns a context under which calls to a Host wait for one that is
// silent, and are repeated if cut off, instead of failing with ErrUnreachable.
// notify is called on the caller's goroutine as such a wait begins and ends.
func Patiently(ctx context.Context, notify func(silent bool)) context.Context {
	return context.WithValue(ctx, patienceKey{}, notify)
}

// Patience returns what was given to Patiently, or nil.
func Patience(ctx context.Context) (notify func(silent bool)) {
	notify, _ = ctx.Value(patienceKey{}).(func(bool))
	return notify
}
