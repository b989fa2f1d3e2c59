package oneshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/grading"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/usage"
)

// judgeSpec returns the run that judges b, but for its prompt and its directory.
func (m *Manager) judgeSpec(b *blocks.Block, judge runspec.Judge) (runspec.Spec, error) {
	spec := runspec.Spec{Agent: cmp.Or(judge.Agent, b.Agent), Model: judge.Model, Worker: b.Worker, Name: "Judge of " + b.Name}
	if judge.Agent == "" {
		spec.Model = cmp.Or(judge.Model, b.Model)
	}
	a, err := m.env.Agents.Get(spec.Agent)
	if err == nil {
		spec.Isolated = new(a.Driver.Capabilities().Isolated)
	}
	return spec, err
}

// checkJudges refuses a judge that could not start where a draft runs.
func (m *Manager) checkJudges(ctx context.Context, d *placement.Draft, checks []runspec.Check) error {
	for i, c := range checks {
		if c.Judge == nil {
			continue
		}
		err := m.checkJudge(ctx, d, *c.Judge)
		if known, ok := errors.AsType[*fault.Error](err); ok && known.Kind == fault.Invalid {
			return fault.New(known.Kind, known.Code, "checks[%d]: judge: %s", i, known.Detail)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) checkJudge(ctx context.Context, d *placement.Draft, judge runspec.Judge) error {
	spec, err := m.judgeSpec(d.Block, judge)
	if err != nil {
		return err
	}
	if a, _ := m.env.Agents.Get(spec.Agent); d.MaxCostUSD != nil {
		if err := usage.CheckCosted(a); err != nil {
			return err
		}
	}
	spec.Name, spec.Cwd = "", d.Cwd
	if err := spec.CheckOptions(); err != nil {
		return err
	}
	b := Unchecked(spec).Block
	return m.placer.CheckLaunch(ctx, b, launchOf(b, spec))
}

// judge has another run grade an attempt. That works in the slot which the attempt still
// holds, so it waits for none.
func (m *Manager) judge(ctx context.Context, r *run, c runspec.Check, answer string) checked {
	id, err := m.startJudge(ctx, r, *c.Judge, answer)
	if err != nil {
		return broken(c, "The judge could not be started: %v.", err)
	}
	select {
	case <-m.ownerOf(id).done:
	case <-ctx.Done():
		<-m.kill(id, whyKilled(ctx))
	}
	b, err := blocks.Get(m.env.DB.Read, id)
	if err != nil || b.Result == nil {
		return broken(c, "The judge ended without a result.")
	}
	result, err := filestore.WholeResult(m.env.DB.Read, *b.Result)
	if err != nil {
		return broken(c, "The judge's answer could not be read: %v.", err)
	}
	obstacle := obstacleOf(b, nil)
	if obstacle != nil {
		obstacle.Message = "Its judge: " + obstacle.Message
	}
	return checked{grading.Judged(c, result), result.Status == event.StatusInterrupted, obstacle}
}

// startJudge never puts it in the attempt's directory, where the agent could have left instructions for it.
func (m *Manager) startJudge(ctx context.Context, r *run, judge runspec.Judge, answer string) (id string, err error) {
	spec, err := m.judgeSpec(r.Block, judge)
	if err != nil {
		return "", err
	}
	work, err := m.workOf(r.ID, answer)
	if err != nil {
		return "", err
	}
	spec.Prompt = grading.JudgePrompt(judge.Rubric, work)
	if spec.Cwd, err = m.placer.EmptyDir(m.env.WaitForWorker(ctx, r.ID), r.Worker); err != nil {
		return "", err
	}
	d := Unchecked(spec)
	d.MakeJudge(r.Block)
	return d.ID, m.env.DB.Write(func(tx *db.Tx) error {
		if _, err := blocks.StateOf(tx, r.ID); err != nil {
			return err
		}
		if err := m.create(tx, d, spec, nil, Receipt{}); err != nil {
			return err
		}
		if err := tx.Do(`INSERT INTO judges (run_id, judge_id) VALUES (?, ?)`, r.ID, d.ID); err != nil {
			return fmt.Errorf("store the judge of run %s: %w", r.ID, err)
		}
		if _, err := m.env.Files.Append(tx, r.ID, event.Notice("It is being judged by run "+d.ID+".")); err != nil {
			return err
		}
		tx.OnCommit(func() { m.own(d.ID, func(ctx context.Context) { m.attempt(ctx, d.ID) }) })
		return m.begin(tx, d.ID)
	})
}

func (m *Manager) workOf(id, answer string) (grading.Work, error) {
	prompts, _, err := blocks.ListMessages(m.env.DB.Read, id, "", blocks.Page{Limit: 1})
	if len(prompts) == 0 {
		return grading.Work{}, cmp.Or(err, blocks.NotFound(id))
	}
	patch, err := patchFile(id).ReadAll(m.env.DB.Read)
	return grading.Work{Task: prompts[0].Text, Answer: answer, Patch: string(patch)}, err
}

func judgesOf(from db.Reader, id string) (ids []string, err error) {
	err = from.Select(&ids, `SELECT judge_id FROM judges JOIN blocks ON id = judge_id WHERE run_id = ?`, id)
	return ids, db.While("find a run's judges", err)
}

// judgeUsage returns what the judges of all a run's attempts have spent, or nil if it had none.
func judgeUsage(from db.Reader, id string) (*event.Usage, error) {
	ids, err := judgesOf(from, id)
	if len(ids) == 0 {
		return nil, err
	}
	var total event.Usage
	for _, judgeID := range ids {
		judge, err := blocks.Get(from, judgeID)
		if err != nil {
			return nil, err
		}
		total = total.Plus(judge.Usage.Own)
	}
	return &total, nil
}

// reportJudge says what a judge that is over has spent on its run's behalf.
func (m *Manager) reportJudge(tx *db.Tx, judge *blocks.Block) error {
	judged, err := blocks.Get(tx, judge.Private.Judges)
	if err != nil {
		return fault.OKIfDeleted(err)
	}
	return m.env.Blocks.Facts().Publish(tx, fact.Judged{Block: judged.Ref(), Usage: judge.Usage.Own})
}

func (m *Manager) deleteJudges(tx *db.Tx, id string) error {
	ids, err := judgesOf(tx, id)
	if err != nil {
		return err
	}
	if _, err := m.placer.Delete(tx, ids...); err != nil {
		return fmt.Errorf("delete the judges of run %s: %w", id, err)
	}
	return db.While("forget a run's judges", tx.Do(`DELETE FROM judges WHERE run_id = ?`, id))
}
