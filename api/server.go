package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/agent/catalog"
)

type serverInfo struct {
	Version   string `json:"version"`
	MaxAgents int    `json:"max_agents"`
	Home      string `json:"home"`
	Cwd       string `json:"cwd" doc:"Where a block works unless it says otherwise."`

	ContinueAfterLimit bool `json:"continue_after_limit" doc:"The default for new sessions."`
}

type agentList struct {
	Agents []catalog.Status `json:"agents"`
}

type login struct {
	Token string `json:"token"`
}

func (s *server) serverRoutes() {
	handle(s, route{id: "login", method: http.MethodPost, path: "/login", summary: "Trade the login code, sent as the bearer token, for the token"},
		func(context.Context, *struct{}) (*reply[login], error) { return replyWith(login{s.Auth.token}, nil) })

	handle(s, route{id: "getServer", method: http.MethodGet, path: "/server", summary: "Describe the server"},
		func(ctx context.Context, _ *struct{}) (*reply[serverInfo], error) {
			host, err := s.Workers.Host("")
			if err != nil {
				return nil, err
			}
			info, err := host.Info(ctx)
			return replyWith(serverInfo{Version: s.Version, MaxAgents: s.MaxAgents, ContinueAfterLimit: s.Engine.ContinuesAfterLimit(), Home: info.Home, Cwd: info.WorkDir}, err)
		})

	handle(s, route{id: "listAgents", method: http.MethodGet, path: "/agents", summary: "List the agents, and what each can do"},
		func(ctx context.Context, in *struct {
			Worker string `query:"worker"`
		},
		) (*reply[agentList], error) {
			host, err := s.Workers.Host(in.Worker)
			if err != nil {
				return nil, err
			}
			agents, err := s.withLimits(s.Catalog.List(ctx, host), in.Worker)
			return replyWith(agentList{agents}, err)
		})

	handle(s, route{
		id: "getOpenAPI", method: http.MethodGet, path: "/openapi.json", summary: "Get this document",
		responses: map[string]*huma.Response{"200": content("The document", jsonType, &huma.Schema{Type: huma.TypeObject})},
	}, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		document, err := documentBelow(s.BasePath)
		return s.streamed(jsonType, func(_ context.Context, out stream) error { return out.send(document) }), err
	})
}
