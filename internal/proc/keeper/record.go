package keeper

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc/ptable"
)

const (
	markerPrefix  = "BELAY_PROCESS="
	sweepInterval = 20 * time.Millisecond
)

// A record identifies a tree's processes when their keeper no longer can. It
// is never synced: no process outlives the page cache.
type record struct {
	bootID  string
	marker  string // a variable that descendants inherit
	keeper  ptable.Identity
	command ptable.Identity
}

func newRecord() record {
	// The generator is seeded by the system, and a marker has only to be unique.
	marker := markerPrefix + strconv.FormatUint(rand.Uint64(), 36) + strconv.FormatUint(rand.Uint64(), 36)
	return record{bootID: ptable.BootID(), marker: marker, keeper: ptable.Identify(os.Getpid())}
}

// save adds a line to the file, in which the last whole one counts. Replacing the file would have ext4 write it to the disk.
func (r record) save(stateDir string) error {
	line := encode(message{r.bootID, r.marker, itoa(r.keeper.PID), itoa(r.keeper.Start), itoa(r.command.PID), itoa(r.command.Start)})
	file, err := os.OpenFile(stateDir+"/record", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// loadRecords returns the records that can have survivors: whole ones, from this boot.
func loadRecords(stateDirs []string) ([]record, error) {
	var records []record
	bootID := ptable.BootID()
	for _, dir := range stateDirs {
		lines, err := os.ReadFile(dir + "/record")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		m := lastMessage(lines)
		if m.text(0) != bootID || !strings.HasPrefix(m.text(1), markerPrefix) {
			continue
		}
		records = append(records, record{
			bootID:  bootID,
			marker:  m.text(1),
			keeper:  ptable.Identity{PID: int(m.number(2)), Start: uint64(m.number(3))},
			command: ptable.Identity{PID: int(m.number(4)), Start: uint64(m.number(5))},
		})
	}
	return records, nil
}

func lastMessage(lines []byte) (last message) {
	for reader := bufio.NewReader(bytes.NewReader(lines)); ; {
		m, err := receive(reader)
		if err != nil {
			return last
		}
		last = m
	}
}

// Sweep ends what is left of the jobs that had these state directories, and
// then removes the directories. A keeper that is still ending its tree is given
// the time to. Sweep returns the pids of any processes that cannot be killed.
func Sweep(ctx context.Context, stateDirs ...string) (unkillable []int, err error) {
	records, err := loadRecords(stateDirs)
	if err != nil {
		return nil, err
	}
	if len(records) > 0 {
		if unkillable, err = endSurvivors(ctx, records); err != nil {
			return nil, err
		}
	}
	for _, dir := range stateDirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return unkillable, err
}

func endSurvivors(ctx context.Context, records []record) (left []int, err error) {
	err = poll(ctx, orphanGrace+time.Second, func() bool {
		return !slices.ContainsFunc(records, func(r record) bool { return r.keeper.Alive() })
	})
	if err != nil {
		return nil, err
	}
	var readErr error
	survivors := newHunt(records)
	err = poll(ctx, killPatience, func() bool {
		left, readErr = survivors.kill()
		return readErr == nil && len(left) == 0
	})
	return left, errors.Join(err, readErr)
}

// poll waits until done or for patience, whichever is first. It fails only with ctx.
func poll(ctx context.Context, patience time.Duration, done func() bool) error {
	for giveUp := time.Now().Add(patience); !done() && time.Now().Before(giveUp); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(sweepInterval):
		}
	}
	return nil
}

// A hunt finds the processes of some trees: those recorded, those that carry a
// marker, and their descendants. It remembers them, as killing a parent cuts the trail.
type hunt struct {
	known   map[ptable.Identity]bool
	markers map[string]bool
	since   uint64 // nothing that started earlier belongs to these trees
}

func newHunt(records []record) hunt {
	h := hunt{known: map[ptable.Identity]bool{}, markers: map[string]bool{}, since: records[0].keeper.Start}
	for _, r := range records {
		h.known[r.keeper], h.known[r.command], h.markers[r.marker] = true, true, true
		h.since = min(h.since, r.keeper.Start)
	}
	return h
}

// kill signals the processes that it finds, other than the caller, and returns their pids.
func (h hunt) kill() ([]int, error) {
	table, err := ptable.All()
	if err != nil {
		return nil, err
	}
	self := os.Getpid()
	table = slices.DeleteFunc(table, func(entry ptable.Entry) bool { return entry.PID == self || entry.Start < h.since })
	var pids []int
	for _, entry := range ptable.Family(table, h.matches) {
		h.known[entry.Identity] = true
		_ = entry.Kill() // one that is still there is found again
		pids = append(pids, entry.PID)
	}
	return pids, nil
}

func (h hunt) matches(entry ptable.Entry) bool {
	return h.known[entry.Identity] ||
		slices.ContainsFunc(ptable.Environ(entry.PID), func(variable string) bool { return h.markers[variable] })
}
