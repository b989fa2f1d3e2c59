package api

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
)

// BlockPath is embedded in the input of a route that is about one block.
type BlockPath struct {
	ID string `path:"id"`
}

// toBlock is the input of a route that sends a body to one block.
type toBlock[Body any] struct {
	BlockPath
	Body Body
}

type blockReply = reply[*blocks.Block]

type blockList struct {
	Blocks     []*blocks.Block `json:"blocks"`
	NextCursor *string         `json:"next_cursor"`
}

type blockQuery struct {
	blocks.Filter
	blocks.Page
	Follow bool `query:"follow" doc:"Stream the page, and then each change, as NDJSON."`
}

type awaitedBlock struct {
	BlockPath
	WaitQuery
}

type deletion struct {
	BlockPath
	Worktree placement.Fate `query:"worktree" enum:"discard,keep" doc:"Needed if the block's worktree has uncommitted or unmerged work."`
}

type objectMeta struct {
	Oref string      `json:"oref" doc:"block:ID"`
	Meta blocks.Meta `json:"meta"`
}

func (s *server) blockRoutes() {
	handle(s, route{id: "createBlock", method: http.MethodPost, path: "/blocks", status: http.StatusCreated, summary: "Create a session"},
		func(ctx context.Context, in *struct{ Body *engine.NewSession }) (*blockReply, error) {
			return replyWith(s.Engine.CreateSession(ctx, orZero(in.Body)))
		})

	handle(s, route{
		id: "listBlocks", method: http.MethodGet, path: "/blocks", summary: "List blocks, newest first",
		responses: pageOrStream[blockList, blocks.Changes](s),
	}, s.listBlocks)

	handle(s, route{
		id: "getBlock", method: http.MethodGet, path: "/blocks/{id}", summary: "Get a block, or wait for it to settle",
		responses: alsoReplies[blocks.Block](s, "202", unfinished),
	}, func(ctx context.Context, in *awaitedBlock) (*waited[*blocks.Block], error) {
		return s.awaitBlock(ctx, in.ID, in.WaitQuery, http.StatusOK)
	})

	handle(s, route{id: "updateBlock", method: http.MethodPatch, path: "/blocks/{id}", summary: "Change a block's name or settings"},
		func(ctx context.Context, in *toBlock[engine.BlockPatch]) (*blockReply, error) {
			return replyWith(s.Engine.Patch(ctx, in.ID, in.Body))
		})

	handle(s, route{id: "deleteBlock", method: http.MethodDelete, path: "/blocks/{id}", summary: "End a block's processes, and delete it with its subtree"},
		func(ctx context.Context, in *deletion) (*struct{}, error) {
			return nil, s.Engine.Delete(ctx, in.ID, in.Worktree)
		})

	handle(s, route{id: "updateMeta", method: http.MethodPatch, path: "/blocks/{id}/meta", summary: "Merge a patch into a block's meta"},
		func(_ context.Context, in *toBlock[blocks.Meta]) (*blockReply, error) {
			return replyWith(s.Engine.PatchMeta(in.ID, in.Body))
		})

	handle(s, route{id: "updateObjectMeta", method: http.MethodPost, path: "/service/update_object_meta", summary: "Merge a patch into an object's meta"},
		func(_ context.Context, in *struct{ Body objectMeta }) (*blockReply, error) {
			id, ok := strings.CutPrefix(in.Body.Oref, "block:")
			if !ok {
				return nil, fault.Field("oref", "%q is not block:ID", in.Body.Oref)
			}
			return replyWith(s.Engine.PatchMeta(id, in.Body.Meta))
		})

	handle(s, route{id: "cancelTurn", method: http.MethodPost, path: "/blocks/{id}/cancel", summary: "End the turn, and keep the process"},
		func(ctx context.Context, in *BlockPath) (*blockReply, error) {
			return replyWith(s.Engine.Cancel(ctx, in.ID))
		})

	handle(s, route{id: "stopBlock", method: http.MethodPost, path: "/blocks/{id}/stop", summary: "End the process tree and any subagents, and cancel queued messages"},
		func(ctx context.Context, in *BlockPath) (*blockReply, error) {
			return replyWith(s.Engine.Stop(ctx, in.ID))
		})

	handle(s, route{id: "getMenu", method: http.MethodGet, path: "/blocks/{id}/menu", summary: "List the slash commands and models that the agent last offered"},
		func(_ context.Context, in *BlockPath) (*reply[agent.Menu], error) {
			if _, err := s.Engine.Block(in.ID); err != nil {
				return nil, err
			}
			return replyWith(turn.Menu(s.DB.Read, in.ID))
		})
}

// orZero returns a body that may be left out.
func orZero[Body any](body *Body) (value Body) {
	if body != nil {
		value = *body
	}
	return value
}

func (s *server) listBlocks(_ context.Context, in *blockQuery) (*huma.StreamResponse, error) {
	if in.Follow {
		_, err := in.Position(0)
		return s.followed(func(ctx context.Context, out *liveStream) error { return s.followBlocks(ctx, out, in) }), err
	}
	list, next, err := blocks.List(s.DB.Read, in.Filter, in.Page)
	return s.streamed(jsonType, func(_ context.Context, out stream) error { return out.line(blockList{list, next}) }), err
}

func (s *server) followBlocks(ctx context.Context, out *liveStream, in *blockQuery) error {
	wake := make(chan struct{}, 1)
	watcher := s.Blocks.Watch(in.BatchID, wake)
	defer watcher.Close()
	list, _, err := blocks.List(s.DB.Read, in.Filter, in.Page)
	if err != nil {
		return err
	}
	view := blocks.NewView(in.Filter)
	if err := out.line(view.Narrow(blocks.Changes{Changed: list, Deleted: []string{}})); err != nil {
		return err
	}
	for {
		if err := out.await(ctx, wake); err != nil {
			return err
		}
		for updates, err := range watcher.TakeInView(view) {
			if err == nil && len(updates) > 0 {
				err = out.send(changesLine(updates))
			}
			if err != nil {
				return err
			}
		}
	}
}

// changesLine returns a blocks.Changes as a line of JSON, from parts that were encoded once for all clients.
func changesLine(updates []blocks.Update) []byte {
	line := bytes.NewBufferString(`{"changed":`)
	blocks.WriteUpdates(line, blocks.Whole, updates)
	line.WriteString(`,"deleted":`)
	blocks.WriteUpdates(line, blocks.Deleted, updates)
	line.WriteString("}\n")
	return line.Bytes()
}
