package oneshot

import (
	"context"
	"maps"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/grading"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
)

// tidyTime is how long a run that is stopped may still take to keep its patch and remove its files.
const tidyTime = 10 * time.Second

// assessment is what was found of an attempt after its agent had gone.
type assessment struct {
	grade event.Grade
	// instead, unless nil, is why the attempt does not end as its agent said.
	instead *event.Result
	// obstacle, unless nil, would befall a batch's other items too.
	obstacle *event.Reason
}

// checked is how one check went.
type checked struct {
	event.CheckResult
	lost     bool          // its process ended with its worker
	obstacle *event.Reason // that its judge met, as any other would
}

func broken(c runspec.Check, format string, args ...any) checked {
	return checked{CheckResult: grading.Broken(c, format, args...)}
}

func (r *run) isGraded() bool { return len(r.options.Checks) > 0 }

// needsAssessment reports whether there is more to do for an attempt once its agent has gone.
func (r *run) needsAssessment() bool { return r.isGraded() || r.options.HasOwnTree() }

// assess keeps the patch of an attempt whose agent has gone, runs its checks, removes its
// working tree, and only then ends it. After a shutdown the next server calls it again.
func (m *Manager) assess(ctx context.Context, id string) {
	r, ok := m.load(id)
	if !ok || r.Private.Assessing == nil || m.ctx.Err() != nil {
		return
	}
	var tree *workspace.Workspace
	if !m.retry(id, func() (err error) {
		tree, err = placement.AttemptTree(m.env.DB.Read, id)
		return err
	}) {
		return
	}
	tidy, cancel := context.WithCancel(m.ctx)
	defer cancel()
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(tidyTime, cancel) })
	defer unwatch()

	if tree != nil && !r.Private.HasPatch && !m.wasFreed(id) {
		m.keepPatch(tidy, r, tree)
	}
	found := m.examine(ctx, r, tree)
	if m.ctx.Err() != nil {
		return
	}
	if tree != nil && (tree.IsCopy() || r.isGraded()) {
		m.removeTree(tidy, r, tree)
	}
	m.freed.Delete(id) // before its batch can start it again
	m.retryWrite(id, func(tx *db.Tx) error { return m.endAssessment(tx, id, found) })
}

func (m *Manager) examine(ctx context.Context, r *run, tree *workspace.Workspace) (found assessment) {
	stage := r.Private.Assessing
	found.obstacle = obstacleOf(r.Block, stage.Delay)
	switch {
	case r.Result.Error != nil && r.Result.Error.Code == event.CodeStorage:
		return assessment{obstacle: &event.Reason{Code: reasonStorageFull, Message: r.Result.Error.Message}}
	case m.wasFreed(r.ID) && r.Result.Status != event.StatusCancelled:
		return outOfRoom()
	case found.obstacle != nil:
		return found
	case r.Result.Status == event.StatusOK && r.isGraded():
		found = m.runChecks(ctx, r, tree)
	case r.isGraded() && stage.Started && grading.IsAgentsFault(*r.Result):
		found.grade.Verdict = new(event.Fail)
	case r.Result.Error == nil || r.Result.Error.Code != event.CodeSetupFailed && r.Result.Error.Code != event.CodeCrashed:
		return found
	}
	// Programs fail in any number of ways for want of room, and none of them is the agent's doing.
	passed := found.grade.Verdict != nil && *found.grade.Verdict == event.Pass
	if !passed && ctx.Err() == nil && m.placer.DiskIsFull(ctx, r.Worker) {
		return outOfRoom()
	}
	return found
}

func outOfRoom() assessment {
	full := diskFull()
	return assessment{instead: &full, obstacle: &event.Reason{Code: reasonStorageFull, Message: full.Error.Message}}
}

func (m *Manager) runChecks(ctx context.Context, r *run, tree *workspace.Workspace) (found assessment) {
	checks, invalid := r.options.FilledChecks()
	whole, unread := filestore.WholeResult(m.env.DB.Read, *r.Result)
	if invalid != nil || unread != nil {
		m.env.Log.Error().Errs("errors", []error{invalid, unread}).Str("block", r.ID).Msg("a run could not be checked")
		return found
	}
	answer := grading.Answer(whole)
	for _, c := range checks {
		var done checked
		switch {
		case c.Command != "":
			done = m.runCommand(ctx, r, tree, c, answer)
		case c.Judge != nil:
			done = m.judge(ctx, r, c, answer)
		default:
			done.CheckResult = grading.Compare(c, answer)
		}
		if ctx.Err() != nil {
			return assessment{instead: new(whyKilled(ctx))}
		} else if done.lost {
			return assessment{instead: new(workerLost())}
		}
		found.grade.Checks, found.obstacle = append(found.grade.Checks, done.CheckResult), done.obstacle
		if found.obstacle != nil && r.BatchID != nil {
			return found
		}
	}
	found.grade.Verdict = grading.Verdict(found.grade.Checks)
	return found
}

func (m *Manager) runCommand(ctx context.Context, r *run, tree *workspace.Workspace, c runspec.Check, answer string) checked {
	host, err := m.env.Hosts.Host(r.Worker)
	if err != nil {
		return broken(c, "Its machine was not found: %v.", err)
	}
	shared, err := m.env.Setup.Variables(r.Block)
	if err != nil {
		return broken(c, "Its variables could not be read: %v.", err)
	}
	site := grading.Site{Host: host, Dir: r.Cwd, Env: r.options.Variables()}
	maps.Copy(site.Env, shared)
	if tree != nil {
		site.Top = tree.Path
	}
	id := blocks.NewID()
	defer m.workers.Release(r.Worker, id)
	result, lost := site.Run(m.env.WaitForWorker(ctx, r.ID), id, c, answer)
	return checked{CheckResult: result, lost: lost}
}

func (m *Manager) endAssessment(tx *db.Tx, id string, found assessment) error {
	if found.instead != nil {
		if err := m.overrule(tx, id, *found.instead); err != nil {
			return err
		}
	}
	if err := m.env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.EndAssessment(found.grade) }); err != nil {
		return err
	}
	r, err := loadRun(tx, id)
	if err != nil {
		return err
	}
	return m.decide(tx, r, found.obstacle)
}

// overrule gives an attempt whose turn has ended another status. Its answer stays.
func (m *Manager) overrule(tx *db.Tx, id string, with event.Result) error {
	if _, err := m.env.Files.Append(tx, id, event.Notice("This attempt was not graded. "+with.Error.Message)); err != nil {
		return err
	}
	return m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
		result := *b.Result
		result.Status, result.Error = with.Status, with.Error
		b.Result, b.LastAction = &result, event.Headline(with.Error.Message, blocks.MaxAction)
	})
}

// interrupt ends an attempt that the last server left, as far as that takes no process.
// Checks never go on where they were cut, since one may have changed the files.
func (m *Manager) interrupt(tx *db.Tx, id string) error {
	if err := m.settle(tx, id, turn.EndWith(interrupted())); err != nil {
		return err
	}
	r, err := loadRun(tx, id)
	switch {
	case err != nil || r.Private.Assessing == nil || !r.isGraded() || r.Result.Status != event.StatusOK:
		return err
	case r.stopped:
		return m.overrule(tx, id, stopped())
	default:
		return m.overrule(tx, id, interrupted())
	}
}
