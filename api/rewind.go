package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/rewind"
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
