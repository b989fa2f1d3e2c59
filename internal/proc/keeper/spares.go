package keeper

import (
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/proc/ptable"
)

// spareFor is how long a keeper waits for another brief job.
const spareFor = time.Second

// child is a keeper as its server holds it. Until it is reaped its pid cannot change hands.
type child struct {
	ptable.Identity
	// next is the socket over which it is given a further job's descriptors, or noSocket.
	next   int
	expiry *time.Timer
}

const noSocket = -1

// end kills and reaps a keeper.
func (c *child) end() {
	_ = syscall.Kill(c.PID, syscall.SIGKILL)
	c.closeSocket()
	for {
		if _, err := syscall.Wait4(c.PID, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func (c *child) closeSocket() {
	if c.next != noSocket {
		_ = syscall.Close(c.next)
	}
}

// Spares is the keepers that have just ended a brief job, and have no descendant. Such jobs come
// in strings, and starting a keeper costs more than most of them do. The zero value is ready.
type Spares struct {
	mu   sync.Mutex
	idle []*child
}

// Dismiss ends the spares that there are now.
func (s *Spares) Dismiss() {
	for c := s.take(); c != nil; c = s.take() {
		c.end()
	}
}

func (s *Spares) add(c *child) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, c)
	c.expiry = time.AfterFunc(spareFor, func() { s.expire(c) })
}

func (s *Spares) expire(c *child) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.idle, c); i >= 0 {
		s.idle = slices.Delete(s.idle, i, i+1)
		c.end()
	}
}

// take returns the newest spare, or nil.
func (s *Spares) take() *child {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	c := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	c.expiry.Stop()
	return c
}

// hire gives a job's descriptors to a spare. It returns nil if none takes them.
func (s *Spares) hire(fds []int) *child {
	for c := s.take(); c != nil; c = s.take() {
		if syscall.Sendmsg(c.next, []byte{0}, syscall.UnixRights(fds...), nil, 0) == nil {
			return c
		}
		c.end()
	}
	return nil
}

// awaitJob is the keeper's side of hire. It returns nil once the server has gone.
func awaitJob() []int {
	control := make([]byte, syscall.CmsgSpace(4*jobFDs))
	_, size, _, _, err := syscall.Recvmsg(nextJobFD, make([]byte, 1), control, 0)
	if errors.Is(err, syscall.EINTR) {
		return awaitJob()
	} else if err != nil {
		return nil
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:size])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := syscall.ParseUnixRights(&messages[0])
	return fds
}
