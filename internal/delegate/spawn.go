package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/usage"
)

// maxAllowance keeps a sum of reservations far from overflow.
const maxAllowance = 100000

const briefing = "You are a subagent: a lead agent has handed you a task, and sees none of your work. " +
	"Your last message is given to it whole, so make that a complete report."

// Tasks is a request for subagents, from a person or an agent.
type Tasks struct {
	Tasks []Task `json:"tasks" nullable:"false"`
}

// Task is the work of one new subagent.
type Task struct {
	Prompt              string `json:"prompt" jsonschema:"The whole task. The subagent sees nothing of your conversation."`
	Name                string `json:"name,omitempty" doc:"Unique in the tree. By default, a short first name." jsonschema:"A short name, unique in the tree. One is chosen if you give none."`
	Agent               string `json:"agent,omitempty" doc:"By default the role's, or else the lead's." jsonschema:"Which agent does it. By default the role's, or else the same as you."`
	Model               string `json:"model,omitempty" maxLength:"200" jsonschema:"By default the role's, or else yours if the agent is the same."`
	Effort              string `json:"effort,omitempty" maxLength:"40" jsonschema:"How hard its model thinks, such as low or high. By default yours, if the agent and the model are the same."`
	Role                string `json:"role,omitempty" jsonschema:"One of the roles that this tool lists."`
	Worktree            bool   `json:"worktree,omitempty" doc:"Work in a new git worktree, on a new branch." jsonschema:"Give it a git worktree and a branch of its own, so that its edits cannot collide with others'. It has none of your uncommitted changes. You are told the branch, to merge."`
	Base                string `json:"base,omitempty" jsonschema:"With worktree: the branch or commit to start from. By default what you have checked out." doc:"By default, what the lead has checked out."`
	Branch              string `json:"branch,omitempty" jsonschema:"With worktree: a name for its new branch. One is chosen if you give none." doc:"By default belay/ID."`
	Setup               string `json:"setup,omitempty" jsonschema:"A shell command that must succeed before it starts, in place of the project's set-up. Only if you never need permission." doc:"A shell command that must succeed there first. It replaces the project's, and needs no approval."`
	MaxSubagentsAllowed int    `json:"max_subagents_allowed,omitempty" doc:"How many subagents it may have below it: none by default." jsonschema:"How many subagents it may start in its turn, at all levels together. 0 by default."`
}

// Spawn starts a subagent of a block for each task: all of them, or none. They are one commit, unlike a sweep,
// since a call has no id: if one that failed were finished afterwards, its caller's retry would start each task twice.
func (t *Trees) Spawn(ctx context.Context, leadID string, by Sender, request Tasks) ([]*blocks.Block, error) {
	tasks := request.Tasks
	lead, err := actor(t.DB.Read, leadID, by)
	if err != nil {
		return nil, err
	}
	if len(tasks) > lead.Guards().MaxTasks { // it is sure to be refused, so none is drafted
		return nil, t.admit(t.DB.Read, lead, tasks, nil)
	}
	if err := checkSetups(lead, by, tasks); err != nil {
		return nil, err
	}
	drafts, err := t.draftAll(ctx, lead, tasks)
	if err != nil {
		return nil, err
	}
	err = t.openAll(ctx, lead, tasks, drafts)
	if err == nil {
		err = t.withLock(lead.Private.RootID, func() error {
			return t.DB.Write(func(tx *db.Tx) error { return t.createAll(tx, leadID, by, tasks, drafts) })
		})
	}
	if err != nil {
		t.abandonAll(ctx, drafts)
		return nil, err
	}
	return blocksOf(drafts), nil
}

func blocksOf(drafts []*placement.Draft) []*blocks.Block {
	list := make([]*blocks.Block, len(drafts))
	for i, d := range drafts {
		list[i] = d.Block
	}
	return list
}

// createAll stores the drafts under their lead as it is now: a change may have been passed down since they were made.
func (t *Trees) createAll(tx *db.Tx, leadID string, by Sender, tasks []Task, drafts []*placement.Draft) error {
	lead, err := actor(tx, leadID, by)
	if err != nil {
		return err
	}
	children := blocksOf(drafts)
	if err := t.admit(tx, lead, tasks, children); err != nil {
		return err
	}
	if err := nameAll(tx, lead.Private.RootID, children); err != nil {
		return err
	}
	for i, task := range tasks {
		if err := t.create(tx, lead, by, task, drafts[i]); err != nil {
			return inTask(i, err)
		}
	}
	return t.link(tx, leadID, children)
}

func (t *Trees) create(tx *db.Tx, lead *blocks.Block, by Sender, task Task, child *placement.Draft) (err error) {
	child.Subagents, child.ContinueAfterLimit = withTotal(*lead.Subagents, task.MaxSubagentsAllowed), lead.ContinueAfterLimit
	if child.PermissionMode, err = modeWithin(child.Profile, child.PermissionMode, lead.PermissionMode); err != nil {
		return err
	}
	message := blocks.Message{Text: task.Prompt}
	if by == Agent {
		message.From = senderName(lead)
	}
	if err := t.Blocks.PostToNew(tx, child.Block, message); err != nil {
		return err
	}
	return t.Placer.Create(tx, child)
}

// admit checks what another call could change: the guards and the cost caps.
func (t *Trees) admit(r db.Reader, lead *blocks.Block, tasks []Task, children []*blocks.Block) error {
	line, err := lineage(r, lead)
	if err != nil {
		return err
	}
	inTree, err := countNamed(r, lead.Private.RootID)
	if err != nil {
		return err
	}
	if err := checkGuards(line, tasks, inTree); err != nil {
		return err
	}
	if slices.ContainsFunc(line, func(b *blocks.Block) bool { return b.MaxCostUSD != nil }) {
		if err := t.checkCosted(children); err != nil {
			return err
		}
	}
	return checkBudget(r, lead)
}

// checkCosted refuses blocks whose cost a cap could not count.
func (t *Trees) checkCosted(list []*blocks.Block) error {
	for _, b := range list {
		a, err := t.Agents.Get(b.Agent)
		if err == nil {
			err = usage.CheckCosted(a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkBudget(r db.Reader, b *blocks.Block) error {
	capped, err := usage.CapReached(r, b)
	if capped != nil {
		return fault.New(fault.Conflict, event.CodeBudget, "%s", usage.OverBudget(capped).Error.Message)
	}
	return err
}

// draftAll returns a draft for each task. It reads files, and so is no part of a transaction.
func (t *Trees) draftAll(ctx context.Context, lead *blocks.Block, tasks []Task) ([]*placement.Draft, error) {
	if len(tasks) == 0 {
		return nil, fault.Field("tasks", "there must be at least one")
	}
	known, err := t.roles(ctx, lead)
	if err != nil {
		return nil, fmt.Errorf("read the roles: %w", err)
	}
	drafts := make([]*placement.Draft, len(tasks))
	for i, task := range tasks {
		if drafts[i], err = t.draft(ctx, lead, task, known); err != nil {
			return nil, inTask(i, err)
		}
	}
	return drafts, nil
}

func (t *Trees) draft(ctx context.Context, lead *blocks.Block, task Task, known roles) (*placement.Draft, error) {
	switch {
	case strings.TrimSpace(task.Prompt) == "":
		return nil, fault.Field("prompt", "a task needs some text")
	case task.MaxSubagentsAllowed < 0 || task.MaxSubagentsAllowed > maxAllowance:
		return nil, fault.Field("max_subagents_allowed", "must be from 0 to %d", maxAllowance)
	}
	role, err := known.get(task.Role)
	if err != nil {
		return nil, err
	}
	a, err := t.Agents.Get(cmp.Or(task.Agent, role.Agent, lead.Agent))
	if err != nil {
		return nil, err
	}
	if task.MaxSubagentsAllowed > 0 && !a.Capabilities().MCP {
		return nil, cannotLead("max_subagents_allowed", a)
	}
	settings, err := settingsFor(a, lead, role, task)
	if err != nil {
		return nil, err
	}

	child, err := t.Placer.Place(ctx, placement.Request{Kind: blocks.Session, Beside: lead, Choice: placement.Choice{
		Agent: a.Name, Model: settings.Model, Effort: settings.Effort, PermissionMode: settings.PermissionMode, SystemPrompt: settings.SystemPrompt,
	}})
	if err != nil {
		return nil, err
	}
	child.Name, child.Role = task.Name, task.Role
	child.JoinTree(lead, toolsWithin(lead.Private.OnlyTools, role.Tools))
	return child, t.Placer.CheckLaunch(ctx, child.Block, turn.Launch(child.Block))
}

func settingsFor(a agent.Agent, lead *blocks.Block, role Role, task Task) (s agent.Settings, err error) {
	// A model's name means nothing to another agent.
	s.Model = task.Model
	if cmp.Or(role.Agent, a.Name) == a.Name {
		s.Model = cmp.Or(s.Model, role.Model)
	}
	if lead.Agent == a.Name {
		s.Model = cmp.Or(s.Model, lead.Model)
	}
	s.Effort = task.Effort
	if lead.Agent == a.Name && lead.Model == s.Model {
		s.Effort = cmp.Or(s.Effort, lead.Effort)
	}
	s.SystemPrompt = role.body
	if a.Capabilities().SystemPrompt {
		told := briefing
		if task.Worktree {
			told += " " + worktreeBriefing
		}
		s.SystemPrompt = strings.TrimSpace(told + "\n\n" + role.body)
	}
	s.PermissionMode, err = modeWithin(a, lead.PermissionMode, cmp.Or(role.PermissionMode, lead.PermissionMode))
	return s, err
}

// inTask says which task an error about a field is in.
func inTask(i int, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok && (f.Kind == fault.Invalid || f.Kind == fault.Conflict) {
		return &fault.Error{Kind: f.Kind, Code: f.Code, Detail: fmt.Sprintf("tasks[%d].%s", i, f.Detail)}
	}
	return err
}
