package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/proc/keeper"
	"github.com/belay/belay/internal/wake"
)

var errClosed = errors.New("the host is shutting down")

// LocalConfig configures a Local.
type LocalConfig struct {
	DataDir  string // no other live host may have the same
	ToolsURL string
	Log      zerolog.Logger
	// ReadBeat, unless zero, is how often a crowd of agents that stream is read.
	ReadBeat wake.Beat
}

// Local is the Host that this program runs on. Its processes end with it.
type Local struct {
	localFiles
	info      Info
	stateRoot string // holds a directory for each live process
	log       zerolog.Logger
	pipes     pipeReader
	spares    keeper.Spares

	live   sync.WaitGroup
	mu     sync.Mutex
	trees  map[*keeper.Tree]struct{}
	closed bool
}

var _ Host = (*Local)(nil)

// NewLocal returns the host for this machine. Call Sweep before starting anything on it.
func NewLocal(config LocalConfig) (*Local, error) {
	dataDir, err := filepath.Abs(config.DataDir)
	if err != nil {
		return nil, err
	}
	stateRoot := filepath.Join(dataDir, "processes")
	if err := os.MkdirAll(stateRoot, 0o700); err != nil {
		return nil, err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		home = "/"
	}
	workDir, err := os.Getwd()
	if err != nil {
		workDir = home
	}
	return &Local{
		info:      Info{Home: home, WorkDir: workDir, DataDir: dataDir, ToolsURL: config.ToolsURL, Privileged: os.Geteuid() == 0},
		stateRoot: stateRoot,
		log:       config.Log,
		pipes:     pipeReader{beat: cmp.Or(config.ReadBeat, defaultReadBeat)},
		trees:     map[*keeper.Tree]struct{}{},
	}, nil
}

// Sweep ends the processes that an earlier host on this data directory left
// behind, and removes their files. It returns once they are gone.
func (l *Local) Sweep(ctx context.Context) error {
	entries, err := os.ReadDir(l.stateRoot)
	if err != nil {
		return err
	}
	var stateDirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			stateDirs = append(stateDirs, filepath.Join(l.stateRoot, entry.Name()))
		}
	}
	unkillable, err := keeper.Sweep(ctx, stateDirs...)
	if len(unkillable) > 0 {
		l.log.Warn().Ints("pids", unkillable).Msg("processes from an earlier run could not be killed")
	}
	return err
}

// Close kills every process, and returns once they are gone. Their Outputs still end with an Exit.
func (l *Local) Close() error {
	l.mu.Lock()
	l.closed = true
	for tree := range l.trees {
		tree.End(0)
	}
	l.mu.Unlock()
	l.live.Wait()
	return nil
}

// Attach implements Host. No local process outlives its server.
func (l *Local) Attach(_ context.Context, id string, _ uint64) (Process, error) {
	return nil, fmt.Errorf("process %s: %w", id, ErrGone)
}

// Info implements Host.
func (l *Local) Info(context.Context) (Info, error) { return l.info, nil }

// launch starts a tree, which the caller must await.
func (l *Local) launch(ctx context.Context, spec Spec) (*keeper.Tree, error) {
	job, err := l.job(spec)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return nil, errClosed
	}
	l.live.Add(1)
	l.mu.Unlock()

	tree, err := l.spares.Start(ctx, job)
	if err != nil {
		l.live.Done()
		return nil, fmt.Errorf("start %s: %w", job.Argv[0], err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trees[tree] = struct{}{}
	if l.closed {
		tree.End(0)
	}
	return tree, nil
}

// await returns once a tree is gone. Its readers then finish without waiting for more.
func (l *Local) await(tree *keeper.Tree) Exit {
	defer l.live.Done()
	exit := exitOf(tree.Wait())
	finishReading(tree.Stdout, tree.Stderr)
	if exit.Cause != "" {
		l.log.Warn().Int("pid", tree.PID).Str("cause", exit.Cause).Msg("a process ended unasked")
	}
	l.mu.Lock()
	delete(l.trees, tree)
	wasLast := len(l.trees) == 0
	l.mu.Unlock()
	if wasLast {
		l.spares.Dismiss() // a host that runs nothing has no process
	}
	return exit
}
