package worker

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
)

// leaveWill starts a process that tells the server if this one is killed. To
// the server, a dead worker otherwise looks just like a cut cable, behind which agents go on.
func (w *worker) leaveWill(ctx context.Context) error {
	if w.Will == nil {
		return nil
	}
	// It prints at most an error, which fits in its Output.
	will, err := w.local.Start(ctx, proc.Spec{Command: proc.Command{Path: proc.Self, Args: w.Will}})
	if err == nil {
		will.Write(proc.Input{Seq: 1, Data: []byte(w.instance)})
	}
	return err
}

// DeliverWill waits for the worker that started this process to die, and then tells its server.
func DeliverWill(ctx context.Context, dataDir string) error {
	signal.Ignore(syscall.SIGTERM) // its keeper sends that at the same moment, and SIGKILL a little later
	instance, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	conn, err := dial(ctx, dataDir, wire.Hello{Purpose: wire.ForWill, Instance: string(instance)})
	if err != nil {
		return err
	}
	return conn.Close()
}
