package oneshot

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/usage"
)

// maxData is the most that a block's result holds. An item may have more, which only its batch's results show.
const maxData = 256 << 10

// NewRun asks for a run.
type NewRun struct {
	ID string `json:"id,omitempty" doc:"The client's own, which makes a retry safe. The run can be fetched by it too."`
	runspec.Spec
}

// CreateRun stores a run, which starts as soon as there is a slot, and returns its block's id.
func (m *Manager) CreateRun(ctx context.Context, request NewRun) (id string, err error) {
	if err := cmp.Or(runspec.CheckLabel("id", request.ID), request.Check()); err != nil {
		return "", err
	}
	if len(request.Data) > maxData {
		return "", fault.New(fault.TooLarge, "too_large", "data: has %d bytes, and the limit is %d", len(request.Data), maxData)
	}
	receipt := Receipt{ClientID: request.ID, Digest: blocks.Digest(request.Spec)}
	if id, err = receipt.earlierRun(m.env.DB.Read); id != "" || err != nil {
		return id, err
	}
	d, err := m.Place(ctx, request.Spec)
	if err != nil {
		return "", err
	}
	if err := m.placer.CheckAttempt(ctx, d, AttemptOf(request.Spec)); err != nil {
		return "", err
	}
	lease := m.RequestSlot(d.Block)
	slot := lease.State()
	err = m.env.DB.Write(func(tx *db.Tx) (err error) {
		if id, err = receipt.earlierRun(tx); id != "" || err != nil {
			return err
		}
		id = d.ID
		tx.OnCommit(func() { m.own(d.ID, func(ctx context.Context) { m.drive(ctx, d.ID, lease) }) })
		if err := m.create(tx, d, request.Spec, nil, receipt); err != nil {
			return err
		}
		if slot.Ready {
			return m.begin(tx, d.ID)
		}
		return m.showWaiting(tx, d.ID, slot.Reason)
	})
	if err != nil || id != d.ID {
		lease.Release()
	}
	return id, err
}

// Place returns the draft of the run that a spec asks for, with its settings checked.
func (m *Manager) Place(ctx context.Context, spec runspec.Spec) (*placement.Draft, error) {
	d, err := m.placer.Place(ctx, requestOf(spec))
	if err != nil {
		return nil, err
	}
	label(d, spec)
	if !spec.HasOwnTree() {
		if err := m.placer.OpenWithoutSnapshot(ctx, d, placement.Checkout{Setup: spec.Setup}); err != nil {
			return nil, err
		}
	}
	return d, m.checkSettings(ctx, d, spec)
}

// checkSettings refuses what a draft's agent, or a judge's, could not honour. It looks at no files.
func (m *Manager) checkSettings(ctx context.Context, d *placement.Draft, spec runspec.Spec) error {
	a, err := m.env.Agents.Get(d.Agent)
	if err == nil && d.MaxCostUSD != nil {
		err = usage.CheckCosted(a)
	}
	return cmp.Or(err, m.placer.CheckLaunch(ctx, d.Block, launchOf(d.Block, spec)), spec.CheckSchema(), m.checkJudges(ctx, d, spec.Checks))
}

// Unchecked is Place for a spec that was valid once, and no longer is. Its attempt fails, with the proper code.
func Unchecked(spec runspec.Spec) *placement.Draft {
	d := placement.Unchecked(requestOf(spec))
	label(d, spec)
	return d
}

func requestOf(spec runspec.Spec) placement.Request {
	return placement.Request{Kind: blocks.Run, Choice: placement.Choice{
		Agent: spec.Agent, Worker: spec.Worker, Cwd: spec.Cwd,
		Model: spec.Model, Effort: spec.Effort, PermissionMode: spec.PermissionMode, SystemPrompt: spec.SystemPrompt,
	}}
}

func label(d *placement.Draft, spec runspec.Spec) {
	d.GiveName(spec.Name)
	d.Name, d.MaxCostUSD = cmp.Or(d.Name, event.Title(spec.Prompt)), spec.MaxCostUSD
}

func (m *Manager) create(tx *db.Tx, d *placement.Draft, spec runspec.Spec, item *int, receipt Receipt) error {
	if err := m.placer.Create(tx, d); err != nil {
		return err
	}
	// The column not_before is of format 1. The block itself says how long it waits.
	if err := tx.Do(`INSERT INTO runs (block_id, client_id, digest, item, attempts, not_before, stopped, options)
		VALUES (?, nullif(?, ''), ?, ?, 0, 0, false, ?)`, d.ID, receipt.ClientID, receipt.Digest, item, optionsOf(spec, d)); err != nil {
		return fmt.Errorf("store run %s: %w", d.ID, err)
	}
	return m.post(tx, d.Block, spec.Prompt)
}

// optionsOf encodes the part of a spec that neither the block nor its message holds.
// That includes the directory, since a block shows its attempt's own.
func optionsOf(spec runspec.Spec, d *placement.Draft) driver.Valuer {
	spec.Prompt, spec.SystemPrompt, spec.Cwd = "", "", d.Cwd
	return db.JSON(spec)
}

// post queues the prompt for an attempt. A batch's or a judge's does not come
// from a person, which keeps the CLI from taking any of it for a command.
func (m *Manager) post(tx *db.Tx, b *blocks.Block, prompt string) error {
	message := blocks.Message{Text: prompt}
	if b.BatchID != nil {
		message.From = "batch"
	} else if b.IsJudge() {
		message.From = "check"
	}
	_, err := m.env.Blocks.Post(tx, b.ID, message)
	return err
}

// Receipt makes a request safe to repeat. Digest must stay the same for a request that an earlier release accepted.
type Receipt struct{ ClientID, Digest string }

func (r Receipt) earlierRun(from db.Reader) (string, error) {
	return r.Earlier(from, "run", `SELECT block_id, digest FROM runs WHERE client_id = ?`)
}

// Earlier returns the id of what the same request made before, if anything. query selects an id and a digest by the client's id.
func (r Receipt) Earlier(from db.Reader, what, query string) (id string, err error) {
	var digest string
	switch err := from.QueryRowx(query, r.ClientID).Scan(&id, &digest); {
	case errors.Is(err, sql.ErrNoRows):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("look for an earlier %s with this id: %w", what, err)
	case digest != r.Digest:
		return "", fault.New(fault.Conflict, "id_conflict", "id: a different %s was already made as %q", what, r.ClientID)
	default:
		return id, nil
	}
}
