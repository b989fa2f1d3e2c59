package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/workers"
)

// WorkerPath is the input of a route that is about one worker.
type WorkerPath struct {
	Name string `path:"name"`
}

type newWorker struct {
	Name string `json:"name"`
}

type workerList struct {
	Workers []workers.Worker `json:"workers" nullable:"false"`
}

func (s *server) workerRoutes() {
	handle(s, route{id: "addWorker", method: http.MethodPost, path: "/workers", status: http.StatusCreated, summary: "Add a worker, and get its join string"},
		func(_ context.Context, in *struct{ Body newWorker }) (*reply[workers.Invitation], error) {
			return replyWith(s.Workers.Add(in.Body.Name))
		})

	handle(s, route{id: "reinviteWorker", method: http.MethodPost, path: "/workers/{name}/join", summary: "Replace the join string of a worker that is offline"},
		func(_ context.Context, in *WorkerPath) (*reply[workers.Invitation], error) {
			return replyWith(s.Workers.Reinvite(in.Name))
		})

	handle(s, route{id: "listWorkers", method: http.MethodGet, path: "/workers", summary: "List the workers and their load"},
		func(ctx context.Context, _ *struct{}) (*reply[workerList], error) {
			return replyWith(workerList{s.Engine.ListWorkers(ctx)}, nil)
		})

	handle(s, route{id: "drainWorker", method: http.MethodPost, path: "/workers/{name}/drain", summary: "Give a worker no new process"},
		func(_ context.Context, in *WorkerPath) (*struct{}, error) {
			return nil, s.Workers.Drain(in.Name, true)
		})

	handle(s, route{id: "undrainWorker", method: http.MethodPost, path: "/workers/{name}/undrain", summary: "Give a worker new processes again"},
		func(_ context.Context, in *WorkerPath) (*struct{}, error) {
			return nil, s.Workers.Drain(in.Name, false)
		})

	handle(s, route{id: "removeWorker", method: http.MethodDelete, path: "/workers/{name}", summary: "Revoke a worker's join string, and interrupt its blocks"},
		func(_ context.Context, in *WorkerPath) (*struct{}, error) {
			return nil, s.Workers.Remove(in.Name)
		})
}
