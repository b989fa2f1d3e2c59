package delegate

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
)

// Limits are the guards that a person names.
type Limits struct {
	MaxDepth       int   `json:"max_depth,omitempty" minimum:"1" maximum:"16" doc:"Levels of subagents: 3 by default."`
	MaxTotal       int   `json:"max_total,omitempty" minimum:"1" maximum:"100000" doc:"Subagents in the whole tree: 50 by default."`
	Concurrency    int   `json:"concurrency,omitempty" minimum:"1" maximum:"100000" doc:"Subagents that run at once: 8 by default."`
	MaxTasks       int   `json:"max_tasks,omitempty" minimum:"1" maximum:"1000" doc:"Tasks in one call: 30 by default."`
	RecursiveRoles *bool `json:"recursive_roles,omitempty" doc:"Whether a role may be started below itself."`
}

// Setting says whether a block may delegate. In JSON it is true, false, or Limits.
type Setting struct {
	off    bool
	limits Limits
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Setting) UnmarshalJSON(data []byte) error {
	var on bool
	if json.Unmarshal(data, &on) == nil {
		s.off = !on
		return nil
	}
	return json.Unmarshal(data, &s.limits)
}

// Apply gives a top-level block the guards that the setting names. The others
// stay as they are, or begin as the defaults. A nil setting changes nothing.
func (s *Setting) Apply(b *blocks.Block, a agent.Agent) error {
	switch {
	case s == nil:
		return nil
	case b.ParentID != nil:
		return fault.Field("subagents", "guards are set at the top of a tree, on block %s", b.Private.RootID)
	case s.off:
		b.ForbidSubagents()
		return nil
	case !a.Capabilities().MCP:
		return cannotLead("subagents", a)
	}
	was := b.Guards()
	b.Subagents = &blocks.Guards{
		MaxDepth:       cmp.Or(s.limits.MaxDepth, was.MaxDepth),
		MaxTotal:       cmp.Or(s.limits.MaxTotal, was.MaxTotal),
		Concurrency:    cmp.Or(s.limits.Concurrency, was.Concurrency),
		MaxTasks:       cmp.Or(s.limits.MaxTasks, was.MaxTasks),
		RecursiveRoles: *cmp.Or(s.limits.RecursiveRoles, &was.RecursiveRoles),
	}
	return nil
}

func cannotLead(field string, a agent.Agent) error {
	return fault.New(fault.Invalid, event.CodeUnsupported, "%s: %s takes no MCP servers, and so cannot lead subagents", field, a.Name)
}

// SetGuards applies a setting to the top of a tree, and returns the guards to pass down, if any.
func (t *Trees) SetGuards(tx *db.Tx, id string, setting *Setting) (*blocks.Guards, error) {
	top, err := t.Blocks.Update(tx, id, func(b *blocks.Block) error {
		a, err := t.Agents.Get(b.Agent)
		if err != nil {
			return err
		}
		if err := setting.Apply(b, a); err != nil {
			return err
		}
		b.Emit(fact.GuardsChanged{Block: b.Ref(), Concurrency: b.Guards().Concurrency})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return top.Subagents, nil
}

// withTotal returns the guards of a subagent that may have so many below it.
func withTotal(guards blocks.Guards, total int) *blocks.Guards {
	if total == 0 {
		return nil
	}
	guards.MaxTotal = total
	return &guards
}

// checkGuards says why the first block of a lineage may not start some tasks, in a tree that has so many subagents.
func checkGuards(line []*blocks.Block, tasks []Task, inTree int) error {
	lead, top := line[0], line[len(line)-1]
	guards, wanted := lead.Subagents, 0
	for _, task := range tasks {
		wanted += 1 + task.MaxSubagentsAllowed
	}
	switch {
	case top.Subagents == nil:
		return fault.New(fault.Conflict, "cannot_delegate", "this block may not delegate: subagents is not turned on for it")
	case guards == nil:
		return fault.New(fault.Conflict, "cannot_delegate", "this subagent may not delegate: its max_subagents_allowed is 0")
	case len(tasks) > guards.MaxTasks:
		return fault.Field("tasks", "there are %d, and one call may start %d", len(tasks), guards.MaxTasks)
	case lead.Depth >= guards.MaxDepth:
		return fault.New(fault.Conflict, "max_depth", "this subagent is at depth %d, and max_depth is %d: it cannot delegate", lead.Depth, guards.MaxDepth)
	case lead.Private.Reserved+wanted > guards.MaxTotal:
		return fault.New(fault.Conflict, "max_total",
			"these tasks reserve %d subagents (1 + max_subagents_allowed each), and %d of this block's max_total of %d are left; none was started",
			wanted, max(guards.MaxTotal-lead.Private.Reserved, 0), guards.MaxTotal)
	case inTree+len(tasks) > top.Subagents.MaxTotal: // it was lowered after the allowance was given
		return fault.New(fault.Conflict, "max_total", "this tree has %d subagents, and its max_total is %d; none was started", inTree, top.Subagents.MaxTotal)
	}
	for i, task := range tasks {
		if task.Role != "" && !guards.RecursiveRoles && slices.ContainsFunc(line, func(b *blocks.Block) bool { return b.Role == task.Role }) {
			return inTask(i, fault.Field("role", "%q cannot be started inside itself", task.Role))
		}
	}
	return nil
}

// modeWithin returns the loosest mode of an agent that is no looser than any of the bounds.
func modeWithin(a agent.Agent, bounds ...agent.Mode) (agent.Mode, error) {
	byStrictness := func(x, y agent.Mode) int { return x.Strictness() - y.Strictness() }
	bound := slices.MaxFunc(bounds, byStrictness)
	for _, mode := range slices.SortedFunc(slices.Values(a.Capabilities().PermissionModes), byStrictness) {
		if mode.Strictness() >= bound.Strictness() {
			return mode, nil
		}
	}
	return "", fault.New(fault.Invalid, event.CodeUnsupported, "agent: %s has no permission mode as strict as %s", a.Name, bound)
}

// toolsWithin returns the tools of a role that its lead has too. Nil is every tool.
func toolsWithin(lead, role []string) []string {
	switch {
	case role == nil:
		return lead
	case lead == nil:
		return role
	default:
		return slices.DeleteFunc(slices.Clone(role), func(tool string) bool { return !slices.Contains(lead, tool) })
	}
}
