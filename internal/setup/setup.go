// Package setup runs the shell commands at the two ends of a workspace's life: set-up
// before the first turn there, and teardown before a worktree is removed.
//
// Register a Site with its block. Prepare then does whatever is still to do, before each
// turn, so a set-up that failed, was stopped or met a crash simply runs again.
// A command from a repository never runs until a person has approved those very words.
package setup

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// How long each command may take.
const (
	setupLimit    = 30 * time.Minute
	teardownLimit = time.Minute
)

// Config is what a Runner works with.
type Config struct {
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
	Hosts  Hosts
	Log    zerolog.Logger
}

// Hosts is the machines that commands run on.
type Hosts interface {
	proc.Hosts
	// Release has a worker kill a durable process if need be, and forget it.
	Release(worker, processID string)
}

// Runner sets sites up, and tears them down.
type Runner struct {
	config  Config
	running wake.Locks[string] // by site
	asking  sync.Map           // its keys are the channels that wake the blocks which wait for an approval
}

// New returns a runner.
func New(config Config) *Runner { return &Runner{config: config} }

// Failure says why a set-up did not succeed, and what to do about it.
type Failure struct {
	message string
	// Lost says that it ended with its worker.
	Lost bool
}

func (f *Failure) Error() string { return f.message }

func failed(format string, args ...any) error { return &Failure{message: fmt.Sprintf(format, args...)} }

// Prepare returns once a block's directory is set up. The command also gets variables, and the end of ctx kills it.
func (r *Runner) Prepare(ctx context.Context, b *blocks.Block, variables map[string]string) error {
	sites, err := sitesOf(r.config.DB.Read, b)
	if err != nil {
		return err
	}
	for _, site := range sites {
		if site.Done {
			continue
		}
		command, err := r.commandFor(ctx, b, site)
		if err != nil {
			return err
		}
		if command == "" {
			err = r.markDone(site)
		} else {
			err = r.setUp(ctx, b.ID, site, command, variables)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// HasCommand reports whether Prepare would have anything to run in a site, or to complain of.
func (r *Runner) HasCommand(ctx context.Context, site Site) (bool, error) {
	if site.Command != "" {
		return true, nil
	}
	project, err := r.Project(ctx, site.Worker, site.Project, site.Source)
	return project.Setup != "" || !project.Approved, err
}

// commandFor returns the command that sets a site up, or "" if there is none that may run.
func (r *Runner) commandFor(ctx context.Context, b *blocks.Block, site *Site) (string, error) {
	if site.Command != "" {
		return site.Command, nil
	}
	project, err := r.Project(ctx, site.Worker, site.Project, site.Source)
	switch {
	case err != nil:
		return "", err
	case project.Problem != "":
		return "", failed("%s", project.Problem)
	case project.Approved:
		return project.Setup, nil
	case b.Kind != blocks.Session || b.ParentID != nil:
		return "", unapproved(site, project)
	}
	if allowed, err := r.ask(ctx, b.ID, project); !allowed {
		return "", err
	}
	return project.Setup, nil
}

// setUp runs a site's command, unless another block that works there does so first.
func (r *Runner) setUp(ctx context.Context, blockID string, site *Site, command string, variables map[string]string) error {
	if err := r.show(blockID, &event.Reason{Code: event.ReasonSettingUp, Message: "The first turn waits for the workspace's set-up"}); err != nil {
		return err
	}
	// If this is not stored, the reason goes with the end of the turn.
	defer func() { _ = r.show(blockID, nil) }()
	unlock, err := r.running.Lock(ctx, site.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if site, err = siteByID(r.config.DB.Read, site.ID); site == nil || site.Done {
		return err
	}

	log := &transcript{runner: r, blockID: blockID}
	if err := log.add("$ " + command); err != nil {
		return err
	}
	ended, err := r.run(ctx, site, command, variables, setupLimit, log.add)
	if err != nil {
		return fmt.Errorf("run its set-up: %w", err)
	}
	if !ended.succeeded() {
		return &Failure{message: "The set-up command " + ended.describe(), Lost: ended.Lost}
	}
	return r.markDone(site)
}

func (r *Runner) show(blockID string, why *event.Reason) error {
	return r.config.DB.Write(func(tx *db.Tx) error {
		return r.config.Blocks.Edit(tx, blockID, func(b *blocks.Block) { b.SetDelay(why) })
	})
}

func (r *Runner) markDone(site *Site) error {
	return r.config.DB.Write(func(tx *db.Tx) error {
		return db.While("record a set-up as done", tx.Do(`UPDATE setups SET done = true WHERE id = ?`, site.ID))
	})
}

// Skip lets a block's turns begin although its set-up has not succeeded.
func (r *Runner) Skip(b *blocks.Block) error {
	sites, err := sitesOf(r.config.DB.Read, b)
	if err != nil {
		return err
	}
	for _, site := range sites {
		if err := r.markDone(site); err != nil {
			return err
		}
	}
	return nil
}

// Teardown runs the project's teardown in a worktree that is about to be removed. One that fails,
// or is not approved, is only logged: the worktree goes regardless. After an error, call it again.
func (r *Runner) Teardown(ctx context.Context, worktreeID string) error {
	site, err := siteByID(r.config.DB.Read, worktreeID)
	if site == nil {
		return err
	}
	problem, err := r.tearDown(ctx, site)
	if err != nil {
		return fmt.Errorf("tear down %s: %w", site.Dir, err)
	}
	if problem != "" {
		r.config.Log.Warn().Str("path", site.Dir).Str("problem", problem).Msg("a worktree is removed without its teardown")
	}
	return r.config.DB.Write(func(tx *db.Tx) error { return ForgetWorktree(tx, site.ID) })
}

func (r *Runner) tearDown(ctx context.Context, site *Site) (problem string, err error) {
	project, err := r.Project(ctx, site.Worker, site.Project, site.Source)
	if err != nil || project.Teardown == "" {
		return project.Problem, err
	}
	project.Setup = "" // a change to that does not matter now
	if approved, err := isApproved(r.config.DB.Read, project); !approved {
		return "it is not approved", err
	}
	ended, err := r.run(ctx, site, project.Teardown, nil, teardownLimit, func(string) error { return nil })
	if err != nil || ended.succeeded() {
		return "", err
	}
	return "it " + ended.describe(), nil
}
