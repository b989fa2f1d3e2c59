package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/batchfile"
	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
)

// BatchPath is embedded in the input of a route that is about one batch.
type BatchPath struct {
	ID string `path:"id"`
}

type batchReply = reply[*batches.Batch]

type awaitedBatch struct {
	BatchPath
	WaitQuery
}

type batchChange struct {
	BatchPath
	Body batches.BatchPatch
}

type batchDeletion struct {
	BatchPath
	Worktree placement.Fate `query:"worktree" enum:"discard,keep" doc:"For a worktree that its items are the last to hold. By default, one that has unsaved work is kept."`
}

type batchList struct {
	Batches    []*batches.Batch `json:"batches"`
	NextCursor *string          `json:"next_cursor"`
}

type itemQuery struct {
	BatchPath
	blocks.Page
	Status string `query:"status" enum:"queued,running,ok,error,timeout,cancelled,interrupted"`
}

type itemList struct {
	Items      []batches.ListedItem `json:"items"`
	NextCursor *string              `json:"next_cursor"`
}

type batchFile struct {
	Prompt  string `query:"prompt" doc:"A template over the file's columns, such as: Summarise {{title}}"`
	Name    string `query:"name" doc:"The file's name, as a hint at its format."`
	RawBody []byte `contentType:"application/octet-stream"`
}

type parsedItems struct {
	Items       []runspec.Item `json:"items"`
	DataDropped bool           `json:"data_dropped,omitempty" doc:"The items have no data, since with it they would be too large for a batch."`
}

func (s *server) batchRoutes() {
	s.api.OpenAPI().Components.Schemas.RegisterTypeAlias(reflect.TypeFor[batches.RawItem](), reflect.TypeFor[runspec.Item]())
	created := alsoReplies[batches.Batch](s, "200", "Waited for, and done")
	created["202"] = content(unfinished, jsonType, schemaOf[batches.Batch](s))
	handle(s, route{
		id: "createBatch", method: http.MethodPost, path: "/batches", summary: "Start a batch of runs",
		status: http.StatusCreated, maxBody: runspec.MaxBatchBytes, responses: created,
	}, func(ctx context.Context, in *WaitQuery) (*waited[*batches.Batch], error) {
		b, err := s.createBatch(ctx)
		if err != nil || !in.Wait.Wanted() {
			return &waited[*batches.Batch]{http.StatusCreated, b}, err
		}
		return s.awaitBatch(ctx, b.ID, *in)
	})
	// huma would check this body by building a map of each item, at many times its size, and would keep it through a wait.
	s.api.OpenAPI().Paths["/batches"].Post.RequestBody = &huma.RequestBody{
		Required: true, Content: map[string]*huma.MediaType{jsonType: {Schema: schemaOf[batches.NewBatch](s)}},
	}

	handle(s, route{id: "parseBatchFile", method: http.MethodPost, path: "/batches/parse", summary: "Read a JSONL or CSV file's items, and start nothing", maxBody: runspec.MaxBatchBytes},
		func(_ context.Context, in *batchFile) (*reply[parsedItems], error) {
			file, err := batchfile.Parse(in.Name, in.RawBody, in.Prompt)
			return replyWith(parsedItems{file.Items, file.DataDropped}, err)
		})

	handle(s, route{id: "listBatches", method: http.MethodGet, path: "/batches", summary: "List batches, newest first"},
		func(_ context.Context, in *blocks.Page) (*reply[batchList], error) {
			list, next, err := s.Batches.Batches(*in)
			return replyWith(batchList{list, next}, err)
		})

	handle(s, route{
		id: "getBatch", method: http.MethodGet, path: "/batches/{id}", summary: "Get a batch, or wait for it",
		responses: alsoReplies[batches.Batch](s, "202", unfinished),
	}, func(ctx context.Context, in *awaitedBatch) (*waited[*batches.Batch], error) {
		return s.awaitBatch(ctx, in.ID, in.WaitQuery)
	})

	handle(s, route{id: "listBatchItems", method: http.MethodGet, path: "/batches/{id}/items", summary: "List a batch's items, in order"},
		func(_ context.Context, in *itemQuery) (*reply[itemList], error) {
			items, next, err := s.Batches.Items(in.ID, in.Status, in.Page)
			return replyWith(itemList{items, next}, err)
		})

	results := content("A line or a row for each item, finished or not", ndjsonType, schemaOf[batches.ItemResult](s))
	results.Content[csvType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	handle(s, route{
		id: "getBatchResults", method: http.MethodGet, path: "/batches/{id}/results", summary: "Download a batch's results, in order",
		responses: map[string]*huma.Response{"200": results},
	}, s.batchResults)

	s.batchControlRoutes()
	s.reportRoutes()
}

func (s *server) createBatch(ctx context.Context) (*batches.Batch, error) {
	body, err := bodies.ReadAll(ctx)
	if err != nil {
		return nil, err
	}
	var request batches.NewBatch
	if err := runspec.Decode(body, &request); err != nil {
		return nil, err
	}
	return s.Batches.CreateBatch(ctx, request)
}

func (s *server) batchControlRoutes() {
	handle(s, route{id: "updateBatch", method: http.MethodPatch, path: "/batches/{id}", summary: "Change a batch's name or limits"},
		func(_ context.Context, in *batchChange) (*batchReply, error) {
			return replyWith(s.Batches.PatchBatch(in.ID, in.Body))
		})

	handle(s, route{id: "deleteBatch", method: http.MethodDelete, path: "/batches/{id}", summary: "Cancel a batch, and delete it with its runs"},
		func(ctx context.Context, in *batchDeletion) (*struct{}, error) {
			return nil, s.Batches.DeleteBatch(ctx, in.ID, in.Worktree)
		})

	handle(s, route{id: "pauseBatch", method: http.MethodPost, path: "/batches/{id}/pause", summary: "Start no more items"},
		func(_ context.Context, in *BatchPath) (*batchReply, error) {
			return replyWith(s.Batches.PauseBatch(in.ID))
		})

	handle(s, route{id: "resumeBatch", method: http.MethodPost, path: "/batches/{id}/resume", summary: "Let a paused batch go on"},
		func(_ context.Context, in *BatchPath) (*batchReply, error) {
			return replyWith(s.Batches.ResumeBatch(in.ID))
		})

	handle(s, route{id: "cancelBatch", method: http.MethodPost, path: "/batches/{id}/cancel", summary: "End every item that is not finished"},
		func(ctx context.Context, in *BatchPath) (*batchReply, error) {
			return replyWith(s.Batches.CancelBatch(ctx, in.ID))
		})

	handle(s, route{id: "retryBatch", method: http.MethodPost, path: "/batches/{id}/retry", summary: "Run again the items that finished other than ok, or could not be graded. A verdict is final"},
		func(_ context.Context, in *BatchPath) (*batchReply, error) {
			return replyWith(s.Batches.RetryBatch(in.ID))
		})
}
