package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/usage"
	"github.com/belay/belay/internal/workers"
)

type accountList struct {
	Accounts []limits.Account `json:"accounts" nullable:"false"`
}

func (s *server) usageRoutes() {
	handle(s, route{id: "getUsage", method: http.MethodGet, path: "/usage", summary: "Add up tokens and cost"},
		func(_ context.Context, in *usage.Query) (*reply[usage.Report], error) {
			return replyWith(usage.Summarize(s.DB.Read, *in))
		})

	handle(s, route{id: "listLimits", method: http.MethodGet, path: "/limits", summary: "List the windows that each account's CLI has reported"},
		func(context.Context, *struct{}) (*reply[accountList], error) {
			accounts, err := limits.Accounts(s.DB.Read)
			return replyWith(accountList{accounts}, err)
		})

	handle(s, route{id: "moveBlock", method: http.MethodPost, path: "/blocks/{id}/move", summary: "Go on with another profile, and take up what a usage limit stopped"},
		func(ctx context.Context, in *toBlock[engine.NewProfile]) (*blockReply, error) {
			return replyWith(s.Engine.Move(ctx, in.ID, in.Body))
		})
}

// withLimits gives each of a machine's agents its account's windows.
func (s *server) withLimits(agents []catalog.Status, worker string) ([]catalog.Status, error) {
	accounts, err := limits.Accounts(s.DB.Read)
	for i := range agents {
		agents[i].Limits = []event.Meter{}
		for _, account := range accounts {
			if account.Agent == agents[i].Name && account.Worker == workers.Resolve(worker) {
				agents[i].Limits = account.Limits
			}
		}
	}
	return agents, err
}
