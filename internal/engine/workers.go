package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/workers"
)

// surveyTimeout keeps a worker that has just been cut off from holding up the list of all.
const surveyTimeout = 2 * time.Second

// ListWorkers describes the workers, with the agents that each has.
func (e *Engine) ListWorkers(ctx context.Context) []workers.Worker {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	list := e.Workers.List()
	var surveys sync.WaitGroup
	for i, w := range list {
		if !w.Online {
			continue
		}
		surveys.Go(func() {
			for _, a := range e.Catalog.All() {
				if e.checkInstalled(ctx, workers.Resolve(w.Name), a) == nil {
					list[i].Agents = append(list[i].Agents, a.Name)
				}
			}
		})
	}
	surveys.Wait()
	return list
}

func (e *Engine) checkInstalled(ctx context.Context, worker string, a agent.Agent) error {
	host, err := e.Hosts.Host(worker)
	if err == nil {
		_, err = host.LookPath(ctx, a.Command.Path)
	}
	if errors.Is(err, proc.ErrNoCommand) {
		return fault.Field("agent", "%s is not installed", a.Name)
	}
	return err
}

// placeAnywhere puts a block on the freest worker that has its agent and its directory.
func (e *Engine) placeAnywhere(ctx context.Context, kind blocks.Kind, p Placement) (*blocks.Block, agent.Agent, error) {
	candidates, err := e.Workers.Candidates()
	if err != nil {
		return nil, agent.Agent{}, err
	}
	var reasons []string
	verdict := fault.Invalid
	for _, p.Worker = range candidates {
		b, a, err := e.place(ctx, kind, p)
		if err == nil {
			err = e.checkInstalled(ctx, p.Worker, a)
		}
		if err == nil {
			return b, a, nil
		}
		if !fault.Is(err, fault.Invalid) {
			verdict = fault.Unavailable
		}
		reasons = append(reasons, fmt.Sprintf("on %q, %v", p.Worker, err))
	}
	return nil, agent.Agent{}, fault.New(verdict, "no_worker", "worker: none can take this: %s", strings.Join(reasons, "; "))
}

// order gives a block's owner an order and waits for its effect, but not for a worker that is silent.
func (e *Engine) order(ctx context.Context, b *blocks.Block, give func(ctx context.Context, id string) error) error {
	if b.Private.Process == "" && b.Private.BusyChildren == 0 { // subagents work where their lead does
		return give(ctx, b.ID)
	}
	ctx, cancel := e.Workers.UntilSilent(ctx, b.Worker)
	defer cancel()
	err := give(ctx, b.ID)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, proc.ErrUnreachable) {
		return fault.New(fault.Unavailable, event.ReasonWorkerSilent,
			"%v; its agent is told as soon as it does. If it is gone for good, remove the worker", cause)
	}
	return err
}
