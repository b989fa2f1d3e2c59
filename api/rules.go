package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/rules"
)

type rulesQuery struct {
	Project string `query:"project" maxLength:"4096" doc:"Only those of this project."`
}

type rulePath struct {
	ID string `path:"id"`
}

type ruleList struct {
	Rules []rules.Rule `json:"rules"`
}

func (s *server) ruleRoutes() {
	handle(s, route{id: "listRules", method: http.MethodGet, path: "/rules", summary: "List what is always allowed in projects"},
		func(_ context.Context, in *rulesQuery) (*reply[ruleList], error) {
			list, err := s.Engine.Rules(in.Project)
			return replyWith(ruleList{Rules: list}, err)
		})

	handle(s, route{id: "removeRule", method: http.MethodDelete, path: "/rules/{id}", summary: "Remove a rule"},
		func(_ context.Context, in *rulePath) (*struct{}, error) {
			return nil, s.Engine.RemoveRule(in.ID)
		})
}
