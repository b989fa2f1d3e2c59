package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/belay/belay/api"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/web"
)

// wire opens the core on this machine, and returns what the API is to serve.
func (c *serveCommand) wire(ctx context.Context, data *dataDir, token, toolsURL string, log zerolog.Logger, opened *core.Closers) (api.Config, error) {
	agents, err := catalog.New(c.Profiles)
	if err != nil {
		return api.Config{}, err
	}
	local, err := proc.NewLocal(proc.LocalConfig{DataDir: data.path, ToolsURL: toolsURL, Log: log})
	if err != nil {
		return api.Config{}, err
	}
	opened.Add(local.Close)
	if err := local.Sweep(ctx); err != nil {
		return api.Config{}, fmt.Errorf("end the processes that the last server left: %w", err)
	}
	parts, err := core.Open(ctx, core.Config{
		DataDir: data.path, Local: local, Agents: agents, MaxAgents: c.MaxAgents, Token: token, RoleDirs: c.RoleDirs(), Version: version(), Log: log,
		IdleAfter: c.IdleAfter, StartTimeout: c.StartTimeout, StallAfter: c.StallAfter, ContinueAfterLimit: c.ContinueAfterLimit,
		SnapshotWait: c.SnapshotWait, SnapshotLimit: int64(c.SnapshotLimit) << 20,
		ClusterListen: c.ClusterListen, ClusterAdvertise: c.ClusterAdvertise, KeepAgents: c.keptWorkerArgs(),
		PublicURL: c.PublicURL, PauseFound: c.alone,
	})
	if err != nil {
		return api.Config{}, err
	}
	opened.Add(parts.Close)
	return api.Config{
		Engine: parts.Engine, Runs: parts.Runs, Batches: parts.Batches, Trees: parts.Trees, History: parts.History, Review: parts.Review, Workers: parts.Workers,
		Webhooks: parts.Webhooks, Catalog: agents, DB: parts.Env.DB, Files: parts.Env.Files, Blocks: parts.Env.Blocks, Log: log,
		Auth: api.NewAuth(token), UI: web.Handler(), Metrics: parts.Metrics, Rewinder: parts.Rewinder, Bodies: parts.Trees.Bodies,
		BasePath: c.BasePath, Hosts: slices.Concat(c.AllowHost, []string{c.Listen}), Version: version(), MaxAgents: c.MaxAgents,
	}, nil
}
