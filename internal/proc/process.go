package proc

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc/keeper"
)

// process is a Process on this machine.
type process struct {
	tree  *keeper.Tree
	stdin inputQueue

	output     chan Output
	detached   chan struct{}
	detachOnce sync.Once
	sending    sync.Mutex // held across a send, so that cursors arrive in order
	cursor     uint64
}

// Start implements Host.
func (l *Local) Start(ctx context.Context, spec Spec) (Process, error) {
	tree, err := l.launch(ctx, spec)
	if err != nil {
		return nil, err
	}
	p := &process{tree: tree, stdin: inputQueue{pipe: tree.Stdin}, output: make(chan Output, 1), detached: make(chan struct{})}
	go p.supervise(l, cmp.Or(spec.LineLimit, MaxLine))
	return p, nil
}

func (p *process) supervise(host *Local, lineLimit int) {
	var readers sync.WaitGroup
	readers.Go(func() { p.relay(&host.pipes, p.tree.Stdout, &framer{limit: lineLimit}) })
	readers.Go(func() { p.relay(&host.pipes, p.tree.Stderr, &framer{limit: maxStderrLine, stderr: true}) })
	exit := host.await(p.tree)
	p.stdin.stop()
	readers.Wait()
	p.send(Output{Exit: &exit})
	close(p.output)
}

func (p *process) relay(pipes *pipeReader, pipe *os.File, frames *framer) {
	var lines []Line
	deliver := func(trickle bool) {
		if len(lines) > 0 {
			p.send(Output{Lines: lines, Trickle: trickle})
			lines = nil
		}
	}
	pipes.read(pipe, func(chunk []byte) { lines = frames.feed(chunk) }, deliver)
	lines = frames.flush()
	deliver(false)
}

// send waits for the receiver. The pipe then fills, and the agent waits too.
func (p *process) send(output Output) {
	p.sending.Lock()
	defer p.sending.Unlock()
	p.cursor++
	output.Cursor = p.cursor
	select {
	case p.output <- output:
	case <-p.detached:
	}
}

func (p *process) PID() int                      { return p.tree.PID }
func (p *process) Durable() bool                 { return false }
func (p *process) Output() <-chan Output         { return p.output }
func (p *process) Ack(uint64)                    {}
func (p *process) Write(input Input)             { p.stdin.push(input) }
func (p *process) Terminate(grace time.Duration) { p.tree.End(grace) }
func (p *process) Kill()                         { p.tree.End(0) }

func (p *process) Lingering(context.Context) (bool, error) { return p.tree.Lingering() }

func (p *process) Detach() {
	p.Kill()
	p.detachOnce.Do(func() { close(p.detached) })
}

func exitOf(outcome keeper.Outcome) Exit {
	exit := Exit{Code: outcome.Status.ExitStatus(), TimedOut: outcome.TimedOut, Cause: outcome.Cause}
	if outcome.Status.Signaled() {
		exit.Signal = unix.SignalName(outcome.Status.Signal())
	}
	return exit
}

// An inputQueue writes to a process's stdin without making the caller wait.
// It has a goroutine only while there is something to write.
type inputQueue struct {
	pipe   *os.File
	writer sync.WaitGroup

	mu      sync.Mutex
	waiting []Input
	lastSeq uint64
	writing bool
	stopped bool
}

func (q *inputQueue) push(input Input) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped || input.Seq != 0 && input.Seq <= q.lastSeq {
		return
	}
	q.lastSeq = max(q.lastSeq, input.Seq)
	q.waiting = append(q.waiting, input)
	if !q.writing {
		q.writing = true
		q.writer.Go(q.write)
	}
}

func (q *inputQueue) write() {
	for inputs := q.take(); len(inputs) > 0; inputs = q.take() {
		for _, input := range inputs {
			_, _ = q.pipe.Write(input.Data) // an agent that has stopped reading says why by its exit
			if input.Close {
				_ = q.pipe.Close()
			}
		}
	}
}

func (q *inputQueue) take() []Input {
	q.mu.Lock()
	defer q.mu.Unlock()
	inputs := q.waiting
	q.waiting, q.writing = nil, len(inputs) > 0
	return inputs
}

// stop drops whatever is not yet written.
func (q *inputQueue) stop() {
	q.mu.Lock()
	q.stopped, q.waiting = true, nil
	q.mu.Unlock()
	_ = q.pipe.Close()
	q.writer.Wait()
}
