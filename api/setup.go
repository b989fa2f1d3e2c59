package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workspace"
)

type projectQuery struct {
	Cwd    string `query:"cwd" maxLength:"4096" doc:"A directory in the project. By default, the server's."`
	Worker string `query:"worker" maxLength:"200"`
}

func (s *server) setupRoutes() {
	handle(s, route{id: "listBranches", method: http.MethodGet, path: "/branches", summary: "List what a worktree can be cut from"},
		func(ctx context.Context, in *projectQuery) (*reply[workspace.Branches], error) {
			return replyWith(s.Engine.Branches(ctx, in.Worker, in.Cwd))
		})

	handle(s, route{id: "getSetup", method: http.MethodGet, path: "/setup", summary: "Get a project's set-up and teardown commands"},
		func(ctx context.Context, in *projectQuery) (*reply[setup.ProjectSetup], error) {
			return replyWith(s.Engine.ProjectSetup(ctx, in.Worker, in.Cwd))
		})

	handle(s, route{id: "approveSetup", method: http.MethodPost, path: "/setup/approve", summary: "Approve a project's commands, until they change"},
		func(ctx context.Context, in *struct{ Body engine.SetupApproval }) (*reply[setup.ProjectSetup], error) {
			return replyWith(s.Engine.ApproveSetup(ctx, in.Body))
		})

	handle(s, route{id: "skipSetup", method: http.MethodPost, path: "/blocks/{id}/setup/skip", summary: "Go on without a set-up that has failed"},
		func(ctx context.Context, in *BlockPath) (*blockReply, error) {
			return replyWith(s.Engine.SkipSetup(ctx, in.ID))
		})
}
