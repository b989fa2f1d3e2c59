package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/turn"
)

type taskPath struct {
	BlockPath
	TaskID string `path:"task"`
}

func (s *server) taskRoutes() {
	handle(s, route{id: "getTaskOutput", method: http.MethodGet, path: "/blocks/{id}/tasks/{task}/output", summary: "Get what a background task has printed"},
		func(ctx context.Context, in *taskPath) (*reply[turn.TaskOutput], error) {
			return replyWith(s.Engine.TaskOutput(ctx, in.ID, in.TaskID))
		})

	handle(s, route{id: "stopTask", method: http.MethodPost, path: "/blocks/{id}/tasks/{task}/stop", summary: "End a background task, or cancel a timer"},
		func(ctx context.Context, in *taskPath) (*blockReply, error) {
			return replyWith(s.Engine.StopTask(ctx, in.ID, in.TaskID))
		})
}
