package proc

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/wake"
)

const (
	// readSize is the most that one read takes, and what a busy pipe is widened to.
	readSize = 256 << 10
	// defaultPipeSize is the capacity of a new pipe. A read of that much found it full.
	defaultPipeSize = 64 << 10
	// maxLeftoverReads bounds what is read after the tree is gone. It is more than a pipe holds.
	maxLeftoverReads = 16
)

// A pipeReader reads the outputs of a host's processes. It lends a buffer only
// for the length of a read, so that a quiet process holds none.
type pipeReader struct {
	buffers sync.Pool
	beat    wake.Beat
	crowd   crowd
}

// read gives consume each piece of a pipe, which it must not keep, and calls
// deliver after each. It closes the pipe and returns at its end or, after
// finishReading, once it is empty.
func (r *pipeReader) read(pipe *os.File, consume func([]byte), deliver func(trickle bool)) {
	defer pipe.Close()
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	var n int
	var widened bool
	readOnce := func(fd uintptr) (ready bool) {
		n, ready = r.readOnce(int(fd), consume)
		// Pipe memory is rationed by user, so only a busy pipe gets more.
		if n >= defaultPipeSize && !widened {
			widened = true
			widenPipe(fd, readSize)
		}
		return ready
	}
	for recent := new(flow); conn.Read(readOnce) == nil; {
		if n <= 0 {
			return
		}
		trickle := recent.trickles(r.beat.Number(), n)
		deliver(trickle)
		if trickle && r.crowd.join(r.beat.Number()) {
			time.Sleep(r.beat.Until())
		}
	}
	for range maxLeftoverReads {
		if conn.Control(func(fd uintptr) { readOnce(fd) }) != nil || n <= 0 {
			return
		}
		deliver(false)
	}
}

func (r *pipeReader) readOnce(fd int, consume func([]byte)) (n int, ready bool) {
	buffer, ok := r.buffers.Get().(*[readSize]byte)
	if !ok {
		buffer = new([readSize]byte)
	}
	defer r.buffers.Put(buffer)
	n, err := syscall.Read(fd, buffer[:])
	if n > 0 {
		consume(buffer[:n])
	}
	return n, !errors.Is(err, syscall.EAGAIN)
}

// finishReading stops the wait for more output. Once a tree is gone, all that
// it wrote is in the pipe, which something outside the tree may hold open for ever.
func finishReading(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.SetReadDeadline(time.Now()) // it may be closed already
	}
}
