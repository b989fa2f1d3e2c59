// Package rewind takes a session back to before one of its turns, in its conversation, its files or both, and undoes that.
//
// Each is whole or absent. It is planned first, which changes nothing. One transaction then closes the
// session's gate and notes what would have to be taken back. The conversation is copied, the files are
// written, and a second transaction makes it all count. After a failure or a crash in between, the note is acted on.
package rewind

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/persistent"
)

// Config is what a Rewinder works with.
type Config struct {
	Env       *turn.Env
	History   *history.History
	Snapshots *turnfiles.Recorder
	Sessions  *persistent.Manager
	Workers   *workers.Pool
}

// Rewinder rewinds sessions.
type Rewinder struct {
	Config
	busy wake.Locks[string] // by block

	mu      sync.Mutex
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a rewinder. Call Recover before the sessions are recovered.
func New(config Config) *Rewinder {
	ctx, stop := context.WithCancel(context.Background())
	return &Rewinder{Config: config, ctx: ctx, stop: stop}
}

// RewindRequest asks for a rewind.
type RewindRequest struct { //nolint:revive // it names the API's schema
	BeforeTurn   int64 `json:"before_turn" minimum:"1" doc:"This turn and all later ones are taken back."`
	Conversation *bool `json:"conversation,omitempty" nullable:"false" doc:"True by default."`
	Files        *bool `json:"files,omitempty" nullable:"false" doc:"True by default."`
	DryRun       bool  `json:"dry_run,omitempty" doc:"Give the answer that the rewind would, and change nothing."`
}

// Rewound is what a rewind, or its undoing, has done.
type Rewound struct {
	Files       []RestoredFile     `json:"files" nullable:"false"`
	LeftOut     []string           `json:"left_out" nullable:"false" doc:"Files that the turns changed and that stay as they are, since they were too large for a snapshot."`
	Prompt      string             `json:"prompt" doc:"That of before_turn. Empty if the agent or a subagent began the turn, and after an undo."`
	Attachments []event.Attachment `json:"attachments" nullable:"false" doc:"Those of the prompt."`
}

// RestoredFile is what a rewind does to one file.
type RestoredFile struct {
	Path   string `json:"path" doc:"Relative to the top of the repository."`
	Status string `json:"status" enum:"added,modified,deleted" doc:"What the rewind does to it: a file that a dropped turn made is deleted."`
}

func describe(plan snapshot.Plan) Rewound {
	r := Rewound{Files: []RestoredFile{}, LeftOut: []string{}, Attachments: []event.Attachment{}}
	for _, f := range plan.Files {
		r.Files = append(r.Files, RestoredFile{Path: string(f.Path), Status: f.Status})
	}
	for _, path := range plan.LeftOut {
		r.LeftOut = append(r.LeftOut, string(path))
	}
	return r
}

// Rewind takes a session back to before a turn.
func (r *Rewinder) Rewind(ctx context.Context, id string, request RewindRequest) (Rewound, error) {
	what := event.Rewind{
		BeforeTurn:   request.BeforeTurn,
		Conversation: request.Conversation == nil || *request.Conversation,
		Files:        request.Files == nil || *request.Files,
	}
	if !what.Conversation && !what.Files {
		return Rewound{}, fault.Field("files", "with conversation false too, there is nothing to rewind")
	}
	b, unlock, err := r.claim(ctx, id)
	if err != nil {
		return Rewound{}, err
	}
	defer unlock()
	first, err := r.Env.Find(ctx, b, "before_turn", request.BeforeTurn)
	if err != nil {
		return Rewound{}, err
	}
	if what.FirstSeq = first.FirstSeq; first.Rewound && what.Conversation {
		return Rewound{}, fault.New(fault.Conflict, "turn_rewound", "turn %d is no longer part of the conversation: undo that rewind, or fork", first.N)
	}

	op := &operation{block: b}
	var work turnfiles.Work
	if what.Files {
		if work, err = r.Snapshots.Since(ctx, b, first); err != nil {
			return Rewound{}, err
		}
		if err := r.planFiles(ctx, op, work); err != nil {
			return Rewound{}, err
		}
	}
	result := describe(op.plan)
	if err := r.addPrompt(&result, b, first); err != nil || request.DryRun {
		return result, err
	}

	var shortened *history.Shortened
	if what.Conversation {
		op.endsProcess, op.sessionID = true, uuid.NewString()
		op.prepare = func(ctx context.Context) error {
			at, err := turn.BoundaryAfter(r.Env.DB.Read, b, first.FirstSeq-1)
			if err == nil {
				shortened, err = r.History.Shorten(ctx, id, at, op.sessionID)
			}
			return err
		}
	}
	op.commit = func(tx *db.Tx) error { return r.record(tx, op, what, work, shortened) }
	return result, r.carryOut(op)
}

// claim returns a session that is fit to be rewound, with any turns from a terminal, and keeps other rewinds off it.
func (r *Rewinder) claim(ctx context.Context, id string) (b *blocks.Block, unlock func(), err error) {
	if unlock, err = r.busy.Lock(ctx, id); err != nil {
		return nil, nil, err
	}
	if err := fault.OKIfDeleted(r.History.Mirror(ctx, id)); err != nil {
		r.Env.Log.Warn().Err(err).Str("block", id).Msg("the session file could not be read")
	}
	if b, err = blocks.Get(r.Env.DB.Read, id); err == nil {
		err = checkIdle(b)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return b, unlock, nil
}

func checkIdle(b *blocks.Block) error {
	busy := func(why string) error {
		return fault.New(fault.Conflict, "block_busy", "it cannot be rewound now: %s", why)
	}
	switch p := b.Private; {
	case b.Kind != blocks.Session:
		return fault.New(fault.Conflict, "not_a_session", "this block is a run: only a session can be rewound")
	case p.Rewinding:
		return busy("an earlier rewind did not finish, and is taken back as soon as its machine allows")
	case b.InTurn():
		return busy("it is in a turn. Wait for that to end, or cancel it")
	case p.BusyChildren+p.LimitedChildren > 0:
		return busy("its subagents are at work. Wait for them, or stop it")
	case p.Background > 0:
		return busy("its agent has background tasks. Wait for them, or stop them")
	case b.HasWork() || p.Stopping:
		return busy("it has work that is about to begin or end. Wait for that, or stop it")
	default:
		return nil
	}
}

func (r *Rewinder) planFiles(ctx context.Context, op *operation, work turnfiles.Work) error {
	if len(work.Changes) == 0 {
		return nil
	}
	if err := r.plan(ctx, op, work.Store, work.Changes...); err != nil {
		return err
	}
	disputed, err := r.Snapshots.Disputed(ctx, work)
	if err != nil {
		return err
	}
	touched := map[snapshot.Path]bool{}
	for _, f := range op.plan.Files {
		touched[f.Path] = true
	}
	if disputed = slices.DeleteFunc(disputed, func(path snapshot.Path) bool { return !touched[path] }); len(disputed) > 0 {
		return snapshot.Conflict("changed while another block's turn ran there, so their author cannot be told", disputed)
	}
	return nil
}

// plan has an operation undo some changes.
func (r *Rewinder) plan(ctx context.Context, op *operation, store string, changes ...snapshot.ID) (err error) {
	if err := r.Env.Git.AwaitFiles(ctx, op.block); err != nil {
		return err
	}
	if op.store, err = r.Snapshots.Store(ctx, store); err != nil {
		return err
	}
	op.store.Cwd = op.block.Cwd
	if op.plan, err = op.store.PlanUndo(ctx, changes...); err != nil {
		return err
	}
	if len(op.plan.Conflicts) > 0 {
		return snapshot.Conflict("have other edits that overlap those to be undone", op.plan.Conflicts)
	}
	return nil
}

func (r *Rewinder) addPrompt(to *Rewound, b *blocks.Block, t turn.Turn) error {
	first, err := eventAt(r.Env.DB.Read, b.ID, t.FirstSeq)
	// What a subagent has told its lead is nobody's to send again. A subagent's own task, which comes first, is.
	if first.Type == event.TypeUser && (first.From == "" || t.N == 1) {
		to.Prompt, to.Attachments = first.Text.String(), append(to.Attachments, first.Attachments...)
	}
	return err
}

func eventAt(r db.Reader, blockID string, seq int64) (event.Event, error) {
	for ev, err := range filestore.Events(r, blockID, seq-1, seq) {
		if err != nil {
			return ev, fmt.Errorf("read event %d: %w", seq, err)
		}
		return filestore.Whole(r, ev)
	}
	return event.Event{}, blocks.NotFound(blockID)
}

// record makes a rewind count.
func (r *Rewinder) record(tx *db.Tx, op *operation, what event.Rewind, work turnfiles.Work, shortened *history.Shortened) error {
	id := op.block.ID
	divider, err := r.addDivider(tx, id, event.DividerRewound, what)
	if err != nil {
		return err
	}
	var rewindID int64
	if err := tx.Get(&rewindID, `INSERT INTO rewinds (block_id, divider_seq, store, change) VALUES (?, ?, ?, ?) RETURNING id`,
		id, divider, op.store.Name, op.plan.Change); err != nil {
		return fmt.Errorf("store the rewind: %w", err)
	}
	if err := work.MarkRewound(tx, rewindID); err != nil || shortened == nil {
		return err
	}
	return r.History.Drop(tx, id, shortened, what.FirstSeq, divider)
}

func (r *Rewinder) addDivider(tx *db.Tx, id string, outcome event.Outcome, what event.Rewind) (seq int64, err error) {
	divider := event.Divider(outcome)
	divider.Rewind = &what
	divider, err = r.Env.Files.Append(tx, id, divider)
	return divider.Seq, db.While("log the rewind", err)
}
