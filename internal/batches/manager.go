// Package batches runs many runs, a few at a time, and keeps their results in order.
//
// An item is only a row until it first starts. From then on it is a run of
// internal/oneshot, whose facts move the item and its batch's counts in the same
// transaction. A batch has a goroutine, its dispatcher, only while it has items to start.
package batches

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// Config is what a Manager works with.
type Config struct {
	Env    *turn.Env
	Runs   *oneshot.Manager
	Placer *placement.Placer
	// PauseFound has Recover pause the batches that it finds, for a server that is there for only one.
	PauseFound bool
	Limits     *limits.Keeper
}

// Manager is the dispatchers of all batches.
type Manager struct {
	env    *turn.Env
	runs   *oneshot.Manager
	placer *placement.Placer
	limits *limits.Keeper
	// resumed has the ids of the batches whose next item a person has asked for, despite any usage limit.
	resumed sync.Map

	pauseFound bool

	ctx      context.Context // ends at Close
	shutDown context.CancelFunc
	running  sync.WaitGroup

	mu          sync.Mutex
	dispatchers map[string]chan struct{} // by batch: wakes its dispatcher
	waiters     map[string]map[chan struct{}]struct{}
}

// New returns a manager. It starts nothing before Recover.
func New(config Config) *Manager {
	ctx, shutDown := context.WithCancel(context.Background())
	return &Manager{
		env: config.Env, runs: config.Runs, placer: config.Placer, pauseFound: config.PauseFound, limits: config.Limits, ctx: ctx, shutDown: shutDown,
		dispatchers: map[string]chan struct{}{}, waiters: map[string]map[chan struct{}]struct{}{},
	}
}

// Close starts no more items. It comes before that of the runs, whose end would make room for more.
func (m *Manager) Close() error {
	m.mu.Lock()
	m.shutDown()
	m.mu.Unlock()
	m.running.Wait()
	return nil
}

// Recover carries on with the batches that the last server left. It follows the recovery of the runs, before serving.
func (m *Manager) Recover() error {
	var live, remains []string
	if err := errors.Join(
		m.env.DB.Read.Select(&live, `SELECT id FROM batches WHERE visible AND state != 'done' ORDER BY n`),
		m.env.DB.Read.Select(&remains, `SELECT id FROM batches WHERE NOT visible`),
	); err != nil {
		return fmt.Errorf("find the batches to recover: %w", err)
	}
	for _, id := range live {
		b, err := m.Batch(id)
		if err != nil {
			return err
		}
		if b.cancelling() {
			m.cancelItems(b) // before serving, or it could undo a retry
		} else if m.pauseFound {
			if _, err := m.PauseBatch(id); err != nil {
				return err
			}
		}
		m.wakeBatch(id)
	}
	m.running.Go(func() {
		for _, id := range remains {
			m.retry(id, func() error { return m.purge(id) })
		}
	})
	return nil
}

func (m *Manager) retry(id string, step func() error) bool {
	return wake.Retry(m.ctx, m.env.Log, id, step)
}
