package proc

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// The limits of what Run captures. A command that passes the first is killed.
const (
	MaxCaptured       = 8 << 20
	maxCapturedStderr = 64 << 10
)

const cancelGrace = 500 * time.Millisecond

// Run implements Host. The command has a keeper too, so it leaves nothing behind.
func (l *Local) Run(ctx context.Context, command Command) (Captured, error) {
	tree, err := l.launch(ctx, Spec{Command: command, Brief: true})
	if err != nil {
		return Captured{}, err
	}
	_ = tree.Stdin.Close()
	// SIGTERM first, on which git removes its lock files.
	defer context.AfterFunc(ctx, func() { tree.End(cancelGrace) })()

	var captured Captured
	var truncated atomic.Bool
	capture := func(pipe *os.File, into *[]byte, limit int, overflow func()) {
		l.pipes.read(pipe, func(chunk []byte) {
			room := limit - len(*into)
			*into = append(*into, chunk[:min(room, len(chunk))]...)
			if len(chunk) > room {
				truncated.Store(true)
				overflow()
			}
		}, func(bool) {})
	}
	var readers sync.WaitGroup
	readers.Go(func() { capture(tree.Stdout, &captured.Stdout, MaxCaptured, func() { tree.End(0) }) })
	readers.Go(func() { capture(tree.Stderr, &captured.Stderr, maxCapturedStderr, func() {}) })
	captured.Code = l.await(tree).Code
	readers.Wait()
	captured.Truncated = truncated.Load()
	return captured, ctx.Err()
}
