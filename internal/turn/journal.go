package turn

import (
	"fmt"
	"sync"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
)

const (
	// maxBacklog bounds the bytes that wait for a commit, of all agents together, and so how long
	// a commit takes. Past it, the output of each that has more than ownBacklog waits in its pipe.
	maxBacklog = 8 << 20
	ownBacklog = 32 << 10
	// joinBelow is the size under which neighbouring steps are joined, so that rows are few.
	joinBelow = 64 << 10
)

// step is some events, then the block's progress, then any other write.
type step struct {
	events   filestore.Batch
	progress func(*blocks.Block)
	write    func(*db.Tx) error
}

// entry is what commits as a whole, and what follows once it has.
type entry struct {
	steps      []*step
	inputs     []proc.Input
	checkpoint *checkpoint // of a durable process
	bytes      int
}

func (e *entry) empty() bool { return len(e.steps) == 0 && len(e.inputs) == 0 && e.checkpoint == nil }

// open returns the step that takes the next event.
func (e *entry) open() *step {
	if len(e.steps) == 0 || e.steps[len(e.steps)-1].write != nil {
		e.steps = append(e.steps, &step{})
	}
	return e.steps[len(e.steps)-1]
}

func (e *entry) join(later entry) {
	for _, s := range later.steps {
		last := e.open()
		switch {
		case last.events.Len() == 0 && last.progress == nil:
			*last = *s
		case last.events.Size()+s.events.Size() < joinBelow:
			last.events.Join(&s.events)
			last.write = s.write
			if s.progress != nil {
				last.progress = s.progress
			}
		default:
			e.steps = append(e.steps, s)
		}
	}
	e.inputs = append(e.inputs, later.inputs...)
	e.bytes += later.bytes
	if later.checkpoint != nil {
		e.checkpoint = later.checkpoint
	}
}

// journal writes one process's entries in order, without making its owner wait
// for each. The agent gets input only after everything before it is stored,
// and after one failure nothing more is written, so the log has no holes.
type journal struct {
	env     *Env
	blockID string
	process proc.Process

	mu      sync.Mutex
	changed *sync.Cond
	waiting *entry // submitted, and still able to grow
	unsaved int    // entries submitted and not yet committed
	backlog int
	err     error
}

func newJournal(env *Env, blockID string, process proc.Process) *journal {
	j := &journal{env: env, blockID: blockID, process: process}
	j.changed = sync.NewCond(&j.mu)
	return j
}

// submit hands over an entry. It waits only while the backlog is full.
func (j *journal) submit(e entry) {
	for _, s := range e.steps {
		e.bytes += s.events.Size()
	}
	j.mu.Lock()
	for j.backlog > ownBacklog && j.env.backlog.Load() > maxBacklog {
		j.changed.Wait()
	}
	j.backlog += e.bytes
	j.env.backlog.Add(int64(e.bytes))
	if j.waiting != nil {
		j.waiting.join(e)
		j.mu.Unlock()
		return
	}
	j.waiting = &e
	j.unsaved++
	j.mu.Unlock()
	j.env.DB.Submit(func(tx *db.Tx) error { return j.write(tx, &e) }, func(err error) { j.done(&e, err) })
}

// sync waits until everything submitted is stored, or has failed.
func (j *journal) sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.unsaved > 0 {
		j.changed.Wait()
	}
	return j.err
}

// seal stops an entry from growing, records a failure, and returns the first there was.
func (j *journal) seal(e *entry, err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiting == e {
		j.waiting = nil
	}
	if j.err == nil {
		j.err = err
	}
	return j.err
}

func (j *journal) write(tx *db.Tx, e *entry) error {
	if err := j.seal(e, nil); err != nil {
		return err
	}
	for _, s := range e.steps {
		if err := j.writeStep(tx, s); err != nil {
			return j.seal(e, err)
		}
	}
	if e.checkpoint == nil {
		return nil
	}
	return j.seal(e, e.checkpoint.store(tx, j.blockID, e.inputs))
}

func (j *journal) writeStep(tx *db.Tx, s *step) error {
	if s.events.Len() > 0 {
		if _, err := j.env.Files.AppendBatch(tx, j.blockID, &s.events); err != nil {
			return fmt.Errorf("log the agent's output: %w", err)
		}
	}
	if s.progress != nil {
		if err := j.env.Blocks.Edit(tx, j.blockID, s.progress); err != nil {
			return err
		}
	}
	if s.write == nil {
		return nil
	}
	return s.write(tx)
}

func (j *journal) done(e *entry, err error) {
	if j.seal(e, err) != nil {
		j.process.Kill() // unread, it would go on editing files
	} else {
		for _, input := range e.inputs {
			j.process.Write(input)
		}
		if e.checkpoint != nil {
			j.process.Ack(e.checkpoint.Cursor)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unsaved--
	j.backlog -= e.bytes
	j.env.backlog.Add(-int64(e.bytes))
	j.changed.Broadcast()
}
