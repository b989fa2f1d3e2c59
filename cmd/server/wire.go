package main

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/belay/belay/api"
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/metrics"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/persistent"
)

// wire builds the server's parts, from the ground up, and recovers what the last server left.
func (c *serveCommand) wire(ctx context.Context, data *dataDir, token, toolsURL string, log zerolog.Logger, opened *closers) (served api.Config, err error) {
	agents, err := catalog.New(c.Profiles)
	if err != nil {
		return served, err
	}
	local, err := proc.NewLocal(proc.LocalConfig{DataDir: data.path, ToolsURL: toolsURL, Log: log})
	if err != nil {
		return served, err
	}
	opened.add(local.Close)
	if err := local.Sweep(ctx); err != nil {
		return served, err
	}
	database, err := db.Open(log.WithContext(ctx), data.file("belay.db"))
	if err != nil {
		return served, err
	}
	opened.add(database.Close)

	files := filestore.New(database)
	if err := database.Write(func(tx *db.Tx) error { return filestore.DiscardStaged(tx, "") }); err != nil {
		return served, err
	}
	index, err := files.OpenIndex(ctx, data.file("search.db"), log)
	if err != nil {
		return served, err
	}
	opened.add(index.Close)
	env := &turn.Env{DB: database, Files: files, Blocks: blocks.New(database, files), Agents: agents, Log: log}
	slots := sched.New(c.MaxAgents)
	pool, err := workers.Open(ctx, workers.Config{
		DB: database, Blocks: env.Blocks, Slots: slots, Local: local, DataDir: data.path,
		Listen: c.ClusterListen, Advertise: c.ClusterAdvertise, KeepAgents: c.keptWorkerArgs(), Version: version(), Log: log,
	})
	if err != nil {
		return served, err
	}
	opened.add(pool.Close)
	env.Hosts = pool
	past := history.New(history.Deps{DB: database, Files: files, Index: index, Blocks: env.Blocks, Hosts: env.Hosts, Agents: agents, Log: log})
	keys := delegate.NewKeys(env, token)
	sessions := persistent.New(persistent.Config{
		Env: env, Slots: slots, History: past, Tools: keys.Servers,
		IdleAfter: c.IdleAfter, StartTimeout: c.StartTimeout, StallAfter: c.StallAfter,
	})
	trees := delegate.New(delegate.Config{
		Env: env, Sessions: sessions, Keys: keys, Known: agents.All(), RoleDirs: c.RoleDirs(), Version: version(),
	})
	e := engine.New(engine.Parts{Env: env, Catalog: agents, History: past, Sessions: sessions, Trees: trees, Workers: pool})
	opened.add(e.Close)
	e.Runs = oneshot.New(oneshot.Config{Env: env, Slots: slots, Place: e.PlaceRun})

	served = api.Config{Engine: e, Metrics: metrics.Handler(database, env.Blocks, slots)}

	// Every observer of the blocks is in place from here on.
	opened.add(sessions.Close)
	opened.add(trees.Close)
	opened.add(e.Runs.Close)
	if err := sessions.Recover(ctx); err != nil {
		return served, err
	}
	if err := trees.Recover(); err != nil {
		return served, err
	}
	if err := e.Runs.Recover(ctx); err != nil {
		return served, err
	}
	pool.Settle()
	return served, nil
}
