// Package api is Belay's HTTP interface: routes, authentication, and errors
// mapped to HTTP once. It makes no decisions. The OpenAPI document comes from
// the same registrations as the routes, so the two cannot drift apart.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/review"
	"github.com/belay/belay/internal/rewind"
	"github.com/belay/belay/internal/webhooks"
	"github.com/belay/belay/internal/workers"
)

const prefix = "/api/v1"

// Config is what the API serves.
type Config struct {
	// Engine has the use cases that span kinds of block. A route that needs only one part goes straight to it.
	Engine  *engine.Engine
	Runs    *oneshot.Manager
	Batches *batches.Manager
	Trees   *delegate.Trees
	History *history.History
	Review  *review.Desk
	Workers *workers.Pool
	Catalog *catalog.Catalog

	Webhooks *webhooks.Manager
	Rewinder *rewind.Rewinder

	// DB, Files and Blocks are only read.
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
	Log    zerolog.Logger

	// Bodies, unless nil, is a budget to share with another server.
	Bodies  *bodies.Budget
	Auth    *Auth
	UI      http.Handler
	Metrics http.Handler
	// BasePath is empty, or like /x/y.
	BasePath string
	// Hosts are the names, besides this machine's own addresses, by which the server may be reached.
	Hosts     []string
	Version   string
	MaxAgents int
}

type server struct {
	Config
	api huma.API
}

// New returns the handler of everything that the server serves.
func New(config Config) http.Handler {
	router := chi.NewRouter()
	router.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	router.With(config.Auth.require).Method(http.MethodGet, "/metrics", config.Metrics)
	router.Route(prefix, func(routes chi.Router) {
		routes.Use(config.Auth.require, treatAsJSON)
		routes.NotFound(func(w http.ResponseWriter, r *http.Request) {
			writeError(w, fault.New(fault.NotFound, "not_found", "no route %s", r.URL.Path))
		})
		routes.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
			newProblem(http.StatusMethodNotAllowed, "method_not_allowed", r.URL.Path+" does not take "+r.Method).write(w)
		})
		register(routes, config)
	})
	router.NotFound(config.UI.ServeHTTP)
	return refuseForeign(config.Hosts, below(config.BasePath, router))
}

func register(routes chi.Router, config Config) huma.API {
	config.Bodies = cmp.Or(config.Bodies, bodies.NewBudget(""))
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}
	s := &server{Config: config, api: humachi.New(routes, huma.Config{
		OpenAPI:       newDocument(),
		Formats:       map[string]huma.Format{jsonType: format, "json": format}, // "json" serves every +json type
		DefaultFormat: jsonType,
		Transformers:  []huma.Transformer{restateProblem},
	})}
	s.serverRoutes()
	s.blockRoutes()
	s.messageRoutes()
	s.turnRoutes()
	s.rewindRoutes()
	s.taskRoutes()
	s.ruleRoutes()
	s.eventRoutes()
	s.runRoutes()
	s.batchRoutes()
	s.historyRoutes()
	s.workspaceRoutes()
	s.setupRoutes()
	s.reviewRoutes()
	s.landRoutes()
	s.treeRoutes()
	s.workerRoutes()
	s.webhookRoutes()
	s.usageRoutes()
	return s.api
}

// below serves a handler under a base path.
func below(basePath string, handler http.Handler) http.Handler {
	if basePath == "" {
		return handler
	}
	mux := http.NewServeMux()
	mux.Handle(basePath+"/", http.StripPrefix(basePath, handler))
	mux.Handle("/healthz", handler)
	return mux
}

// treatAsJSON ignores the Content-Type, since curl -d says that it sends a form.
func treatAsJSON(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Content-Type", jsonType)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

// unmarshal refuses the bytes that encoding/json would silently replace.
func unmarshal(data []byte, into any) error {
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8")
	}
	return json.Unmarshal(data, into)
}

// route describes an operation. Its path is below /api/v1.
type route struct {
	id, method, path, summary string
	// status is that of success, unless it is 200, or 204 for a reply without a body.
	status int
	// maxBody, unless zero, replaces the usual limit of bodies.Small.
	maxBody int64
	// responses document what the handler's types do not show.
	responses map[string]*huma.Response
}

// handle adds a route to the router and to the OpenAPI document.
func handle[In, Out any](s *server, r route, handler func(context.Context, *In) (*Out, error)) {
	r.maxBody = cmp.Or(r.maxBody, bodies.Small)
	if r.responses == nil {
		r.responses = map[string]*huma.Response{}
	}
	r.responses["default"] = content("A problem", problemType, schemaOf[problem](s))
	var before huma.Middlewares
	if r.maxBody > bodies.Small {
		before = append(before, s.inTurn(r.maxBody))
	}
	huma.Register(s.api, huma.Operation{
		OperationID: r.id, Method: r.method, Path: r.path, Summary: r.summary, DefaultStatus: r.status,
		MaxBodyBytes: r.maxBody, BodyReadTimeout: bodies.Timeout, Responses: r.responses, Middlewares: before,
	}, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if err == nil {
			return out, nil
		}
		p := problemFor(err)
		if p.Status == http.StatusInternalServerError && ctx.Err() == nil {
			s.Log.Error().Err(err).Str("operation", r.id).Msg("a request failed")
		}
		return nil, p
	})
}

// inTurn has a large body wait for its share of the budget.
func (s *server) inTurn(limit int64) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		r, w := humachi.Unwrap(ctx)
		if err := s.Bodies.Serve(w, r, limit, func(w http.ResponseWriter, r *http.Request) {
			next(humachi.NewContext(ctx.Operation(), r, w))
		}); err != nil {
			writeError(w, err)
		}
	}
}

// reply is a response with a JSON body.
type reply[Body any] struct{ Body Body }

func replyWith[Body any](body Body, err error) (*reply[Body], error) {
	return &reply[Body]{body}, err
}
