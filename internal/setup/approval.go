package setup

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/rules"
	"github.com/belay/belay/internal/wake"
)

const (
	requestPrefix = "req_setup_"
	// requestTool is the tool of a request for approval.
	requestTool = "Set-up"
)

// IsRequest reports whether a request's id is that of one for approval, which no agent has made.
func IsRequest(id string) bool { return strings.HasPrefix(id, requestPrefix) }

func isRequest(request event.Event) bool { return IsRequest(request.RequestID) }

// isApproved reports whether all of a project's commands are. Each is a rule, and stays approved when the other changes.
func isApproved(r db.Reader, p ProjectSetup) (bool, error) {
	for _, rule := range p.lines() {
		if allowed, err := rules.ForWorktrees(p.Worker, p.Project).Allows(r, rule); !allowed {
			return false, err
		}
	}
	return true, nil
}

// ApproveCommand returns what a person types to approve the commands of the project at a directory.
func ApproveCommand(worker, dir string) string {
	words := []string{"belay", "approve"}
	if dir != "" {
		words = append(words, "-C", dir)
	}
	if worker != "" {
		words = append(words, "--worker", worker)
	}
	return shellquote.Join(words...)
}

// unapproved is the failure of a block that nobody attends.
func unapproved(site *Site, p ProjectSetup) error {
	return failed("The commands in %s have not been approved:\n%s\nApprove them with `%s`, or in a session with a worktree of this project. "+
		"Or give a `setup` of your own, which needs no approval.", p.File, p.Commands, ApproveCommand(site.Worker, site.Source))
}

// Approve lets a project's commands run from now on, until they change. Every session that waits for that goes on.
func (r *Runner) Approve(p ProjectSetup) error {
	return r.config.DB.Write(func(tx *db.Tx) error { return r.approve(tx, p) })
}

func (r *Runner) approve(tx *db.Tx, p ProjectSetup) error {
	tx.OnCommit(func() {
		for waiter := range r.asking.Range {
			wake.Up(waiter.(chan struct{}))
		}
	})
	for _, rule := range p.lines() {
		if err := rules.ForWorktrees(p.Worker, p.Project).Add(tx, rule, rule); err != nil {
			return err
		}
	}
	return nil
}

// Answer resolves a request for approval. Any outcome but a denial approves the commands that it showed.
func (r *Runner) Answer(blockID, requestID string, outcome event.Outcome) error {
	return r.config.DB.Write(func(tx *db.Tx) error {
		b, err := blocks.Get(tx, blockID)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(b.Requests, func(open event.Event) bool { return open.RequestID == requestID })
		if i < 0 {
			return fault.New(fault.Conflict, "request_resolved", "request %q has already been resolved", requestID)
		}
		if err := r.resolve(tx, blockID, outcome); err != nil {
			return err
		}
		if outcome == event.Deny {
			_, err := r.config.Files.Append(tx, blockID, event.Notice("The project's commands were not approved, so the workspace is not set up."))
			return err
		}
		var shown ProjectSetup
		if err := json.Unmarshal(b.Requests[i].Input, &shown); err != nil {
			return fmt.Errorf("read request %s: %w", requestID, err)
		}
		return r.approve(tx, shown)
	})
}

// ask shows a project's commands in a request, and waits until they are approved, there or elsewhere, or denied.
func (r *Runner) ask(ctx context.Context, blockID string, p ProjectSetup) (approved bool, err error) {
	changed := make(chan struct{}, 1)
	defer r.config.Blocks.Notify(blockID, changed)()
	r.asking.Store(changed, nil)
	defer r.asking.Delete(changed)
	if err := r.config.DB.Write(func(tx *db.Tx) error { return r.open(tx, blockID, p) }); err != nil {
		return false, fmt.Errorf("ask for approval of its set-up: %w", err)
	}

	approved, err = r.await(ctx, blockID, p, changed)
	outcome := event.Withdrawn
	if approved {
		outcome = event.AllowProject
	}
	if err := r.config.DB.Write(func(tx *db.Tx) error { return r.resolve(tx, blockID, outcome) }); err != nil {
		return false, err
	}
	return approved, err
}

func (r *Runner) await(ctx context.Context, blockID string, p ProjectSetup, changed <-chan struct{}) (approved bool, err error) {
	for ctx.Err() == nil {
		// The block is read first: an answer that has closed its request has stored its approval too.
		b, err := blocks.Get(r.config.DB.Read, blockID)
		if err != nil {
			return false, err
		}
		approved, err := isApproved(r.config.DB.Read, p)
		if approved || err != nil || !slices.ContainsFunc(b.Requests, isRequest) {
			return approved, err
		}
		wake.Wait(ctx, changed, time.Time{})
	}
	return false, ctx.Err()
}

func (r *Runner) open(tx *db.Tx, blockID string, p ProjectSetup) error {
	request, err := r.config.Files.Append(tx, blockID, event.Event{
		Type: event.TypeRequest, RequestID: requestPrefix + blocks.NewID(), Kind: event.RequestPermission,
		Tool: requestTool, ToolKind: event.ToolCommand, Subject: p.String(), Input: event.JSON(p),
	})
	if err != nil {
		return err
	}
	return r.config.Blocks.Edit(tx, blockID, func(b *blocks.Block) {
		b.Requests = append(b.Requests, request)
		b.Emit(fact.RequestOpened{Block: b.Ref(), RequestID: request.RequestID, Kind: request.Kind})
	})
}

// resolve closes a block's request for approval, if it has one.
func (r *Runner) resolve(tx *db.Tx, blockID string, outcome event.Outcome) error {
	_, err := r.config.Blocks.Update(tx, blockID, func(b *blocks.Block) error {
		i := slices.IndexFunc(b.Requests, isRequest)
		if i < 0 {
			return nil
		}
		_, err := r.config.Files.Append(tx, blockID, event.Event{Type: event.TypeRequestResolved, RequestID: b.Requests[i].RequestID, Outcome: outcome})
		b.Requests = slices.Delete(slices.Clone(b.Requests), i, i+1)
		return err
	})
	return db.While("close a request for approval", err)
}

// Recover takes down what the last server showed of the set-ups that ended with it. It runs before any turn begins.
func (r *Runner) Recover() error {
	sessions, err := blocks.Unsettled(r.config.DB.Read, blocks.Session)
	if err != nil {
		return fmt.Errorf("find the set-ups that were cut: %w", err)
	}
	for _, b := range sessions {
		if b.HasReason(event.ReasonSettingUp) {
			err = r.show(b.ID, nil)
		} else if slices.ContainsFunc(b.Requests, isRequest) {
			err = r.config.DB.Write(func(tx *db.Tx) error { return r.resolve(tx, b.ID, event.Expired) })
		}
		if err != nil {
			return fmt.Errorf("recover the set-up of block %s: %w", b.ID, err)
		}
	}
	return nil
}
