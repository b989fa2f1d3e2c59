package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/oneshot"
)

type newRun struct {
	WaitQuery
	Body oneshot.NewRun
}

type runPath struct {
	ID string `path:"id"`
}

func (s *server) runRoutes() {
	created := alsoReplies[blocks.Block](s, "200", "Waited for, and done")
	created["202"] = content(unfinished, jsonType, schemaOf[blocks.Block](s))
	handle(s, route{
		id: "createRun", method: http.MethodPost, path: "/runs", summary: "Start a one-shot run",
		status: http.StatusCreated, maxBody: maxMessageBody, responses: created,
	}, func(ctx context.Context, in *newRun) (*waited[*blocks.Block], error) {
		id, err := s.Runs.CreateRun(ctx, in.Body)
		if err != nil {
			return nil, err
		}
		in.Body = oneshot.NewRun{} // or a wait would keep it
		return s.awaitBlock(ctx, id, in.WaitQuery, http.StatusCreated)
	})

	handle(s, route{
		id: "getRun", method: http.MethodGet, path: "/runs/{id}", summary: "Get a run, or wait for its last attempt",
		responses: alsoReplies[blocks.Block](s, "202", unfinished),
	}, func(ctx context.Context, in *awaitedBlock) (*waited[*blocks.Block], error) {
		id, err := s.Runs.FindRun(in.ID)
		if err != nil {
			return nil, err
		}
		return s.awaitBlock(ctx, id, in.WaitQuery, http.StatusOK)
	})

	handle(s, route{
		id: "getRunPatch", method: http.MethodGet, path: "/runs/{id}/patch", summary: "Get what a run changed in its copy or worktree",
		responses: map[string]*huma.Response{"200": content("A patch for git apply, of at most 8 MiB", "text/plain", &huma.Schema{Type: huma.TypeString})},
	}, s.getRunPatch)
}

func (s *server) getRunPatch(_ context.Context, in *runPath) (*huma.StreamResponse, error) {
	id, err := s.Runs.FindRun(in.ID)
	if err != nil {
		return nil, err
	}
	patch, err := s.Runs.Patch(id)
	return s.streamed("text/plain; charset=utf-8", func(_ context.Context, out stream) error {
		_, err := io.Copy(out, patch)
		return err
	}), err
}
