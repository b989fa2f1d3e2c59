package proc

import "context"

type waitKey struct{}

// WaitForHost returns a context under which calls to a Host wait for one that is
// silent, and are repeated if cut off, instead of failing with ErrUnreachable.
// notify is called on the caller's goroutine as such a wait begins and ends.
func WaitForHost(ctx context.Context, notify func(silent bool)) context.Context {
	return context.WithValue(ctx, waitKey{}, notify)
}

// OnSilence returns what was given to WaitForHost, or nil.
func OnSilence(ctx context.Context) (notify func(silent bool)) {
	notify, _ = ctx.Value(waitKey{}).(func(bool))
	return notify
}
