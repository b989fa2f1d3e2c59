package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/bodies"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
)

// unfinished documents the 202 of a wait.
const unfinished = "Waited for, and it needs a person or the timeout is up"

// waited is a response that is 200 if what it describes is done, and otherwise 202.
type waited[Body any] struct {
	Status int
	Body   Body
}

// WaitQuery is embedded in the input of a route that can wait.
type WaitQuery struct {
	Wait    engine.Wait `query:"wait" enum:"false,true,done" doc:"true answers 200 when it is done, or 202 as soon as it needs a person. done waits through that."`
	Timeout string      `query:"timeout" doc:"With wait: answer 202 after this long, such as 60s. The work goes on."`
}

// Resolve implements huma.Resolver, so that a bad timeout is refused before anything is done.
func (q *WaitQuery) Resolve(huma.Context) []error {
	if limit, err := time.ParseDuration(cmp.Or(q.Timeout, "1s")); q.Wait.Wanted() && (err != nil || limit < 0) {
		return []error{&huma.ErrorDetail{Location: "query.timeout", Message: "must be a duration such as 60s or 5m"}}
	}
	return nil
}

// await runs a wait for as long as the client allows, and reports whether that time ran out.
func (q WaitQuery) await(ctx context.Context, wait func(context.Context) error) (timedOut bool, err error) {
	bodies.Release(ctx)
	if q.Timeout == "" {
		return false, wait(ctx)
	}
	limit, _ := time.ParseDuration(q.Timeout)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err = wait(limited); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return true, nil
	}
	return false, err
}

func statusOf(done bool) int {
	if done {
		return http.StatusOK
	}
	return http.StatusAccepted
}

// awaitBlock replies with a block: at once with the given status, unless the client waits.
func (s *server) awaitBlock(ctx context.Context, id string, q WaitQuery, status int) (*waited[*blocks.Block], error) {
	if !q.Wait.Wanted() {
		b, err := s.Engine.Block(id)
		return &waited[*blocks.Block]{status, b}, err
	}
	var b *blocks.Block
	var needs *event.Reason
	timedOut, err := q.await(ctx, func(ctx context.Context) (err error) {
		b, needs, err = s.Engine.AwaitBlock(ctx, id, q.Wait)
		return err
	})
	if needs != nil {
		b.Reason = needs
	}
	return &waited[*blocks.Block]{statusOf(needs == nil && !timedOut), b}, err
}

// awaitMessage is awaitBlock for a message.
func (s *server) awaitMessage(ctx context.Context, blockID string, m *blocks.Message, q WaitQuery, status int) (*waited[messageStatus], error) {
	if !q.Wait.Wanted() {
		return &waited[messageStatus]{status, messageStatus{Message: m}}, nil
	}
	var needs *event.Reason
	timedOut, err := q.await(ctx, func(ctx context.Context) (err error) {
		m, needs, err = s.Engine.AwaitMessage(ctx, blockID, m.ID, q.Wait)
		return err
	})
	return &waited[messageStatus]{statusOf(needs == nil && !timedOut), messageStatus{m, needs}}, err
}

func (s *server) awaitBatch(ctx context.Context, id string, q WaitQuery) (*waited[*batches.Batch], error) {
	b, err := s.Batches.Batch(id)
	if err != nil || !q.Wait.Wanted() {
		return &waited[*batches.Batch]{http.StatusOK, b}, err
	}
	if _, err = q.await(ctx, func(ctx context.Context) (err error) {
		b, err = s.Batches.AwaitBatch(ctx, id, q.Wait == engine.UntilPersonNeeded)
		return err
	}); err != nil {
		return nil, err
	}
	return &waited[*batches.Batch]{statusOf(b.State == batches.BatchDone), b}, nil
}
