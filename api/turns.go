package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/turn"
)

type turnQuery struct {
	BlockPath
	turn.Query
}

type turnList struct {
	Turns      []turn.Turn `json:"turns" nullable:"false"`
	NextCursor *string     `json:"next_cursor"`
}

func (s *server) turnRoutes() {
	handle(s, route{id: "listTurns", method: http.MethodGet, path: "/blocks/{id}/turns", summary: "List a block's turns, oldest first"},
		func(ctx context.Context, in *turnQuery) (*reply[turnList], error) {
			turns, next, err := s.Engine.Turns(ctx, in.ID, in.Query)
			return replyWith(turnList{turns, next}, err)
		})
}
