package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/usage"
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

	handle(s, route{id: "getUsage", method: http.MethodGet, path: "/usage", summary: "Add up tokens and cost"},
		func(_ context.Context, in *usage.Query) (*reply[usage.Report], error) {
			return replyWith(usage.Summarize(s.DB.Read, *in))
		})
}

// delegationSchema describes a delegate.Setting.
type delegationSchema struct{}

func (delegationSchema) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeBoolean}, registry.Schema(reflect.TypeFor[delegate.Limits](), true, "")}}
}

// capSchema describes an engine.CapChange.
type capSchema struct{}

func (capSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeNumber, Nullable: true, Minimum: new(0.0)}
}
