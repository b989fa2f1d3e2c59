package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
)

const xmlType = "application/xml"

type reportQuery struct {
	BatchPath
	Against string `query:"against" maxLength:"1024" doc:"An earlier batch to compare with, item by item."`
	Format  string `query:"format" enum:"json,junit" doc:"json by default."`
}

type gridQuery struct {
	BatchPath
	blocks.Page
	Disagree bool `query:"disagree" doc:"Only the items whose pass rate is not the same in every arm."`
}

type grid struct {
	Items      []batches.GridRow `json:"items" nullable:"false"`
	NextCursor *string           `json:"next_cursor"`
}

func (s *server) reportRoutes() {
	report := content("Each arm's pass rate, and how the arms compare", jsonType, schemaOf[batches.BatchReport](s))
	report.Content[xmlType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	handle(s, route{
		id: "getBatchReport", method: http.MethodGet, path: "/batches/{id}/report", summary: "Get a batch's pass rates, as far as it has come",
		responses: map[string]*huma.Response{"200": report},
	}, s.batchReport)

	handle(s, route{id: "getBatchGrid", method: http.MethodGet, path: "/batches/{id}/grid", summary: "List a batch's verdicts, as items by arms"},
		func(_ context.Context, in *gridQuery) (*reply[grid], error) {
			rows, next, err := s.Batches.Grid(in.ID, in.Disagree, in.Page)
			return replyWith(grid{rows, next}, err)
		})
}

func (s *server) batchReport(_ context.Context, in *reportQuery) (*huma.StreamResponse, error) {
	b, err := s.Batches.Batch(in.ID)
	if err != nil {
		return nil, err
	}
	if in.Format == "junit" {
		return s.streamed(xmlType+"; charset=utf-8", func(_ context.Context, out stream) error { return s.Batches.WriteJUnit(out, b) }), nil
	}
	report, err := s.Batches.Report(b, in.Against)
	return s.streamed(jsonType, func(_ context.Context, out stream) error { return out.line(report) }), err
}
