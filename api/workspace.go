package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/workspace"
)

type fileQuery struct {
	BlockPath
	Typed string `query:"q" maxLength:"1024" doc:"Part of a path, or some of its letters in order."`
}

type fileList struct {
	Files []string `json:"files" nullable:"false" doc:"The best 50, relative to the block's cwd."`
}

type directoryQuery struct {
	Path   string `query:"path" maxLength:"4096" doc:"By default, where a new block would work."`
	Worker string `query:"worker"`
}

func (s *server) workspaceRoutes() {
	handle(s, route{id: "getLosses", method: http.MethodGet, path: "/blocks/{id}/losses", summary: "Say what deleting the block would remove from the disk"},
		func(ctx context.Context, in *BlockPath) (*reply[placement.Deletion], error) {
			return replyWith(s.Engine.PreviewDelete(ctx, in.ID))
		})

	handle(s, route{id: "completeFile", method: http.MethodGet, path: "/blocks/{id}/files", summary: "Find files in the block's directory"},
		func(ctx context.Context, in *fileQuery) (*reply[fileList], error) {
			files, err := s.Engine.CompleteFile(ctx, in.ID, in.Typed)
			return replyWith(fileList{files}, err)
		})

	handle(s, route{id: "listDirectories", method: http.MethodGet, path: "/directories", summary: "List the directories in a directory"},
		func(ctx context.Context, in *directoryQuery) (*reply[workspace.Listing], error) {
			return replyWith(s.Engine.Directories(ctx, in.Worker, in.Path))
		})
}
