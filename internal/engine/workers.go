package engine

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/internal/workers"
)

// surveyTimeout keeps a worker that has just been cut off from holding up the list of all.
const surveyTimeout = 2 * time.Second

// ListWorkers describes the workers, with the agents that each has.
func (e *Engine) ListWorkers(ctx context.Context) []workers.Worker {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	list := e.workers.List()
	var surveys sync.WaitGroup
	for i, w := range list {
		if !w.Online {
			continue
		}
		surveys.Go(func() {
			for _, a := range e.catalog.All() {
				if e.placer.CheckInstalled(ctx, workers.Resolve(w.Name), a) == nil {
					list[i].Agents = append(list[i].Agents, a.Name)
				}
			}
		})
	}
	surveys.Wait()
	return list
}
