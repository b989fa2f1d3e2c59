package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/delegate"
)

type tree struct {
	Blocks []*blocks.Block `json:"blocks"`
}

type recipients struct {
	BlockIDs []string `json:"block_ids"`
}

type roleList struct {
	Roles []delegate.Role `json:"roles"`
}

func (s *server) treeRoutes() {
	handle(s, route{
		id: "startSubagents", method: http.MethodPost, path: "/blocks/{id}/subagents", summary: "Start a subagent for each task: all, or none",
		status: http.StatusCreated, maxBody: delegate.MaxRequest,
	}, func(ctx context.Context, in *toBlock[delegate.Tasks]) (*reply[tree], error) {
		children, err := s.Trees.Spawn(ctx, in.ID, delegate.Person, in.Body)
		return replyWith(tree{children}, err)
	})

	handle(s, route{id: "getTree", method: http.MethodGet, path: "/blocks/{id}/tree", summary: "List a block and its descendants, each after its parent"},
		func(_ context.Context, in *BlockPath) (*reply[tree], error) {
			subtree, err := blocks.Subtree(s.DB.Read, in.ID)
			return replyWith(tree{subtree}, err)
		})

	handle(s, route{id: "broadcast", method: http.MethodPost, path: "/blocks/{id}/broadcast", summary: "Send a message to some of a block's descendants"},
		func(_ context.Context, in *toBlock[delegate.Broadcast]) (*reply[recipients], error) {
			ids, err := s.Trees.Broadcast(in.ID, in.Body)
			return replyWith(recipients{ids}, err)
		})

	handle(s, route{id: "listRoles", method: http.MethodGet, path: "/blocks/{id}/roles", summary: "List the roles that a block's subagents can have"},
		func(ctx context.Context, in *BlockPath) (*reply[roleList], error) {
			b, err := s.Engine.Block(in.ID)
			if err != nil {
				return nil, err
			}
			roles, err := s.Trees.Roles(ctx, b)
			return replyWith(roleList{roles}, err)
		})

}
