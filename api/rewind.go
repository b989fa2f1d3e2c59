package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/rewind"
	"github.com/belay/belay/internal/workspace"
)

func (s *server) rewindRoutes() {
	handle(s, route{id: "rewindBlock", method: http.MethodPost, path: "/blocks/{id}/rewind", summary: "Take a session's conversation and files back to before a turn"},
		func(ctx context.Context, in *toBlock[rewind.RewindRequest]) (*reply[rewind.Rewound], error) {
			return replyWith(s.Rewinder.Rewind(ctx, in.ID, in.Body))
		})

	handle(s, route{id: "undoRewind", method: http.MethodPost, path: "/blocks/{id}/rewind/undo", summary: "Take back the latest rewind"},
		func(ctx context.Context, in *BlockPath) (*reply[rewind.Rewound], error) {
			return replyWith(s.Rewinder.Undo(ctx, in.ID))
		})
}

func (s *server) turnChange(ctx context.Context, in DiffChoice) (workspace.Trees, error) {
	if in.Against != "" {
		return workspace.Trees{}, fault.Field("against", "a turn is compared with its own beginning")
	}
	return s.Engine.TurnChange(ctx, in.ID, in.Turn)
}

func (s *server) chosenDiff(ctx context.Context, in *diffQuery) (workspace.Diff, error) {
	if in.Turn == 0 {
		return s.Review.Diff(ctx, in.ID, in.Against, in.Paths)
	}
	change, err := s.turnChange(ctx, in.DiffChoice)
	if err != nil {
		return workspace.Diff{}, err
	}
	return change.Diff(ctx, in.Paths...)
}

func (s *server) chosenLines(ctx context.Context, in *linesQuery) ([]string, error) {
	if in.Turn == 0 {
		return s.Review.Lines(ctx, in.ID, in.Against, in.Side, in.Path)
	}
	change, err := s.turnChange(ctx, in.DiffChoice)
	if err != nil {
		return nil, err
	}
	return change.Lines(ctx, in.Side, in.Path)
}
