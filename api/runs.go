package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/oneshot"
)

type newRun struct {
	WaitQuery
	Body oneshot.NewRun
}

func (s *server) runRoutes() {
	handle(s, route{
		id: "createRun", method: http.MethodPost, path: "/runs", summary: "Start a one-shot run",
		status: http.StatusCreated, maxBody: maxMessageBody, responses: alsoReplies[blocks.Block](s, "200", "Waited for, and done"),
	}, func(ctx context.Context, in *newRun) (*waited[*blocks.Block], error) {
		id, err := s.Runs.CreateRun(ctx, in.Body)
		if err != nil {
			return nil, err
		}
		return s.awaitBlock(ctx, id, in.Wait, http.StatusCreated)
	})

	handle(s, route{id: "getRun", method: http.MethodGet, path: "/runs/{id}", summary: "Get a run, or wait for its last attempt"},
		func(ctx context.Context, in *awaitedBlock) (*waited[*blocks.Block], error) {
			id, err := s.Runs.FindRun(in.ID)
			if err != nil {
				return nil, err
			}
			return s.awaitBlock(ctx, id, in.Wait, http.StatusOK)
		})
}
