// Package core puts the server together, below its HTTP: it builds every part from the
// ground up, subscribes each to the facts that it needs, and recovers what the last server left.
// Given a fake proc.Host it runs in one process, which is how the core is tested.
package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/metrics"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/review"
	"github.com/belay/belay/internal/rewind"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/webhooks"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/persistent"
)

// Config is what a server is made from.
type Config struct {
	DataDir string
	// Local is this machine.
	Local     proc.Host
	Agents    *catalog.Catalog
	MaxAgents int
	// Token is the server's own, from which those of the subagent tools derive.
	Token    string
	RoleDirs []string
	Version  string
	Log      zerolog.Logger

	// See persistent.Config.
	IdleAfter, StartTimeout, StallAfter time.Duration
	// See engine.Config.
	ContinueAfterLimit bool
	// See turnfiles.Config.
	SnapshotWait  time.Duration
	SnapshotLimit int64
	// See workers.Config.
	ClusterListen, ClusterAdvertise string
	KeepAgents                      []string
	// See batches.Config.
	PauseFound bool
	// See webhooks.Config.
	PublicURL string
	Transport http.RoundTripper
}

// Core is the parts of a running server.
type Core struct {
	Env      *turn.Env
	Slots    *sched.Scheduler
	Workers  *workers.Pool
	History  *history.History
	Placer   *placement.Placer
	Review   *review.Desk
	Sessions *persistent.Manager
	Trees    *delegate.Trees
	Runs     *oneshot.Manager
	Batches  *batches.Manager
	Limits   *limits.Keeper
	Engine   *engine.Engine
	Metrics  *metrics.Metrics
	Outbox   *fact.Outbox
	Webhooks *webhooks.Manager

	Snapshots *turnfiles.Recorder
	Rewinder  *rewind.Rewinder

	opened *Closers
}

// Closers undoes a start-up, last step first.
type Closers []func() error

// Add notes how to undo a step.
func (c *Closers) Add(undo func() error) { *c = append(*c, undo) }

// Close undoes every step, whatever fails.
func (c *Closers) Close() (err error) {
	for _, undo := range slices.Backward(*c) {
		err = errors.Join(err, undo())
	}
	return err
}

// Open returns a core that is ready to serve.
func Open(ctx context.Context, config Config) (*Core, error) {
	opened := new(Closers)
	c, err := build(ctx, config, opened)
	if err == nil {
		c.subscribe()
		err = c.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return c, nil
}

// Close shuts the core down in good order.
func (c *Core) Close() error { return c.opened.Close() }

func build(ctx context.Context, config Config, opened *Closers) (*Core, error) {
	log, agents := config.Log, config.Agents
	database, err := db.Open(log.WithContext(ctx), filepath.Join(config.DataDir, "belay.db"))
	if err != nil {
		return nil, err
	}
	opened.Add(database.Close)
	if err := database.Write(func(tx *db.Tx) error { return filestore.DiscardStaged(tx, "") }); err != nil {
		return nil, fmt.Errorf("discard the forks that were not finished: %w", err)
	}
	files := filestore.New(database)
	index, err := files.OpenIndex(ctx, filepath.Join(config.DataDir, "search.db"), log)
	if err != nil {
		return nil, err
	}
	opened.Add(index.Close)
	slots := sched.New(config.MaxAgents)
	pool, err := workers.Open(ctx, workers.Config{
		DB: database, Slots: slots, Local: config.Local, DataDir: config.DataDir,
		Listen: config.ClusterListen, Advertise: config.ClusterAdvertise, KeepAgents: config.KeepAgents, Version: config.Version, Log: log,
	})
	if err != nil {
		return nil, err
	}
	opened.Add(pool.Close)
	hooks, err := webhooks.Open(webhooks.Config{DB: database, PublicURL: config.PublicURL, Transport: config.Transport, Version: config.Version, Log: log})
	if err != nil {
		return nil, err
	}
	opened.Add(hooks.Close)

	store := blocks.New(database, files)
	setups := setup.New(setup.Config{DB: database, Files: files, Blocks: store, Hosts: pool, Log: log})
	past := history.New(history.Deps{DB: database, Files: files, Index: index, Blocks: store, Hosts: pool, Agents: agents, Log: log})
	placer := placement.New(placement.Config{DB: database, Files: files, Blocks: store, Setup: setups, Catalog: agents, Workers: pool, Log: log})
	desk := review.New(review.Config{DB: database, Blocks: store, Placer: placer, Catalog: agents, Log: log})
	env := &turn.Env{DB: database, Files: files, Blocks: store, Hosts: pool, Agents: agents, Setup: setups, Git: desk, Log: log}
	snapshots := turnfiles.New(turnfiles.Config{
		DB: database, Blocks: store, Hosts: pool, Placer: placer, Log: log, Wait: config.SnapshotWait, Limit: config.SnapshotLimit,
	})
	keys := delegate.NewKeys(env, config.Token)
	sessions := persistent.NewManager(persistent.Config{
		Env: env, Slots: slots, History: past, Snapshots: snapshots, Tools: keys.Servers,
		IdleAfter: config.IdleAfter, StartTimeout: config.StartTimeout, StallAfter: config.StallAfter,
	})
	trees := delegate.New(delegate.Config{
		Env: env, Sessions: sessions, Placer: placer, Keys: keys, Known: agents.All(), RoleDirs: config.RoleDirs, Version: config.Version,
		Bodies: bodies.NewBudget(config.DataDir),
	})
	keeper := limits.NewKeeper(limits.Config{DB: database, Files: files, Blocks: store, AwaitOwner: sessions.AwaitOwner, Log: log})
	runs := oneshot.New(oneshot.Config{Env: env, Workers: pool, Slots: slots, Placer: placer, Limits: keeper})
	return &Core{
		Env: env, Slots: slots, Workers: pool, History: past, Placer: placer, Review: desk, Sessions: sessions, Trees: trees, Runs: runs,
		Batches: batches.New(batches.Config{Env: env, PauseFound: config.PauseFound, Runs: runs, Placer: placer, Limits: keeper}), Limits: keeper,
		Engine: engine.New(engine.Config{
			Env: env, Catalog: agents, History: past, Placer: placer, Review: desk, Sessions: sessions, Trees: trees, Runs: runs, Workers: pool,
			Snapshots: snapshots, ContinueAfterLimit: config.ContinueAfterLimit,
		}),
		Metrics: metrics.New(database, slots), Outbox: fact.NewOutbox(database, log), Webhooks: hooks, opened: opened,
		Snapshots: snapshots, Rewinder: rewind.New(rewind.Config{Env: env, History: past, Snapshots: snapshots, Sessions: sessions, Workers: pool}),
	}, nil
}

// start recovers each part after those that it depends on. They close in the opposite order.
func (c *Core) start(ctx context.Context) error {
	for _, part := range []io.Closer{c.Placer, c.Outbox, c.Review, c.Snapshots, c.Sessions, c.Rewinder, c.Trees, c.Runs, c.Batches, c.Limits} {
		c.opened.Add(part.Close)
	}
	for _, step := range []struct {
		what    string
		recover func() error
	}{
		{"workspaces", c.Placer.Recover},
		{"set-ups", c.Env.Setup.Recover},
		{"snapshots", c.Snapshots.Recover},
		{"rewinds", c.Rewinder.Recover},
		{"changes to trees", c.Trees.Repair},
		{"sessions", func() error { return c.Sessions.Recover(ctx) }},
		{"stops of trees", c.Trees.Recover},
		{"runs", func() error { return c.Runs.Recover(ctx) }},
		{"batches", c.Batches.Recover},
	} {
		if err := step.recover(); err != nil {
			return fmt.Errorf("recover the %s: %w", step.what, err)
		}
	}
	c.Workers.Settle()
	c.Limits.Start()
	c.Outbox.Start()
	c.Webhooks.Start()
	return nil
}
