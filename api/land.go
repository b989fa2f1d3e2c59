package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/review"
	"github.com/belay/belay/internal/workspace"
)

type committed struct {
	Commit string `json:"commit"`
}

type latestAction struct {
	Action *review.GitAction `json:"action" doc:"Null if there has been none in the last hour, or since the server started."`
}

func (s *server) landRoutes() {
	handle(s, route{id: "commit", method: http.MethodPost, path: "/blocks/{id}/commit", summary: "Commit the block's changes"},
		func(ctx context.Context, in *toBlock[review.NewCommit]) (*reply[committed], error) {
			commit, err := s.Review.Commit(ctx, in.ID, in.Body)
			return replyWith(committed{commit}, err)
		})

	handle(s, route{id: "updateFromBase", method: http.MethodPost, path: "/blocks/{id}/update", summary: "Bring the base into the block's branch"},
		func(ctx context.Context, in *BlockPath) (*reply[workspace.GitStatus], error) {
			return replyWith(s.Review.Update(ctx, in.ID))
		})

	handle(s, route{id: "abortConflict", method: http.MethodPost, path: "/blocks/{id}/abort", summary: "Take back a merge or a rebase that has stopped at a conflict"},
		func(ctx context.Context, in *BlockPath) (*reply[workspace.GitStatus], error) {
			return replyWith(s.Review.Abort(ctx, in.ID))
		})

	handle(s, route{id: "merge", method: http.MethodPost, path: "/blocks/{id}/merge", summary: "Merge the block's work into its base"},
		func(ctx context.Context, in *toBlock[*review.NewMerge]) (*reply[committed], error) {
			commit, err := s.Review.Merge(ctx, in.ID, orZero(in.Body))
			return replyWith(committed{commit}, err)
		})

	handle(s, route{id: "push", method: http.MethodPost, path: "/blocks/{id}/push", summary: "Push the block's branch"},
		func(ctx context.Context, in *BlockPath) (*reply[workspace.Pushed], error) {
			return replyWith(s.Review.Push(ctx, in.ID))
		})

	handle(s, route{id: "getGitAction", method: http.MethodGet, path: "/blocks/{id}/git/action", summary: "Get the latest commit, update, merge or push, with its hooks' output so far"},
		s.gitAction)

	handle(s, route{id: "cancelGitAction", method: http.MethodPost, path: "/blocks/{id}/git/cancel", summary: "Cancel the commit, update, merge or push that is under way"},
		func(ctx context.Context, in *BlockPath) (*reply[latestAction], error) {
			if err := s.Review.Cancel(ctx, in.ID); err != nil {
				return nil, err
			}
			return s.gitAction(ctx, in)
		})
}

func (s *server) gitAction(ctx context.Context, in *BlockPath) (*reply[latestAction], error) {
	action, err := s.Review.Action(ctx, in.ID)
	return replyWith(latestAction{action}, err)
}
