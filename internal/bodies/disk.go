package bodies

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/belay/belay/internal/fault"
)

const (
	// diskRoom is what the files of waiting bodies may take together, besides the one that has the spare room.
	diskRoom = 1 << 30
	// piece is how much room a body takes at a time, so that a slow sender has only what it has filled.
	piece = 1 << 20
	// spareTimeout is how long the rest of a body may take to arrive, once it has the spare room.
	spareTimeout = 10 * time.Second
)

// disk is the room for bodies' files. While there is none, senders are not read, and so wait.
//
// Bodies that have half arrived could fill it, and then wait for each other for ever.
// So there is also spare room for one of them at a time, whatever its size.
type disk struct {
	dir string
	// Each has a value for what is taken. Channels serve their waiters in order, and one can wait for either.
	pieces, spare chan struct{}
}

func newDisk(dir string, room int) *disk {
	return &disk{dir: dir, pieces: make(chan struct{}, room/piece), spare: make(chan struct{}, 1)}
}

// spool is the file of one body, and the room that it has taken.
type spool struct {
	disk     *disk
	file     *os.File
	size     int64
	pieces   int
	hasSpare bool
}

// store receives a body into a file that has no name, so that no crash can leave it behind.
func (d *disk) store(ctx context.Context, from *sender) (*spool, error) {
	file, err := os.CreateTemp(d.dir, "body-")
	if err != nil {
		return nil, explain(err)
	}
	s := &spool{disk: d, file: file}
	if err := os.Remove(file.Name()); err != nil {
		s.discard()
		return nil, explain(err)
	}
	if err := s.fill(ctx, from); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *spool) fill(ctx context.Context, from *sender) error {
	for {
		if err := s.awaitRoom(ctx, from); err != nil {
			return err
		}
		written, err := io.CopyN(s.file, from, piece)
		s.size += written
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded) && s.hasSpare:
			return fault.New(fault.Unavailable, "too_many_bodies", "there is no room for a large body that comes this slowly: send it again later")
		case err != nil:
			return explain(err)
		}
	}
}

// awaitRoom returns once another piece may be written. The sender's clock stands still meanwhile.
func (s *spool) awaitRoom(ctx context.Context, from *sender) error {
	if s.hasSpare {
		return nil
	}
	select {
	case s.disk.pieces <- struct{}{}: // first, since the next select chooses at random
		s.pieces++
		return nil
	default:
	}
	left := time.Until(from.deadline)
	select {
	case s.disk.pieces <- struct{}{}:
		s.pieces++
	case s.disk.spare <- struct{}{}:
		s.hasSpare = true
		left = min(left, spareTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	from.setDeadline(time.Now().Add(left))
	return nil
}

// discard deletes the file, and gives its room back.
func (s *spool) discard() {
	_ = s.file.Close() // nothing in it is wanted
	for range s.pieces {
		<-s.disk.pieces
	}
	if s.hasSpare {
		<-s.disk.spare
	}
}
