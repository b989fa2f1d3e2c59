package blocks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// These are the changes that other packages may make to Private. Each belongs
// inside an Update of the block, or before it is created.

// GiveName gives the block a name that a person chose. With "" it has none.
func (b *Block) GiveName(name string) { b.Name, b.Private.NameGiven = name, name != "" }

// NameFork names a new fork, by default after its source. A name that repeats the beginning of the source's,
// as one that a client suggests will, counts as a person's choice only if that one was.
func (b *Block) NameFork(source *Block, name string) {
	b.GiveName(cmp.Or(name, event.Clip(cmp.Or(source.Name, source.ID), 190)+" (fork)"))
	if stem, _, _ := strings.Cut(event.Clip(source.Name, 20), " ("); stem != "" && strings.Contains(b.Name, stem) {
		b.Private.NameGiven = source.Private.NameGiven
	}
}

// SetWaiting says why the block's next turn has yet to begin. That ends when it does, or nothing is queued.
func (b *Block) SetWaiting(why *event.Reason) { b.Private.Waiting = why }

// SetDelay says why the turn in hand is held up, or with nil that it no longer is.
func (b *Block) SetDelay(why *event.Reason) {
	b.Private.Delay = why
	if why != nil {
		b.Emit(fact.Delayed{Block: b.Ref(), Reason: *why})
	}
}

// BeginStop keeps the block from starting anything until EndStop.
func (b *Block) BeginStop() { b.Private.Stopping = true }

// EndStop follows the end of every process in the subtree that was stopped.
func (b *Block) EndStop() { b.Private.Stopping = false }

// FinishRun marks a run that has had its last attempt.
func (b *Block) FinishRun() { b.Private.Finished = true }

// ReopenRun lets a finished run have another attempt.
func (b *Block) ReopenRun() { b.Private.Finished = false }

// LoseConversation records that the agent lacks the block's past. The next process is
// to resume sessionID, once that is restored, or with none is given a record instead.
func (b *Block) LoseConversation(sessionID string) {
	b.Private.Lost = &Lost{SessionID: sessionID, Rejected: b.Private.Lost != nil && b.Private.Lost.Rejected}
}

// RejectConversation is LoseConversation after the CLI has refused to resume.
func (b *Block) RejectConversation(sessionID string) {
	b.Private.Lost = &Lost{SessionID: sessionID, Rejected: true}
}

// RegainConversation records that the agent has a conversation again.
func (b *Block) RegainConversation() { b.Private.Lost = nil }

// CopyConversation gives a new fork its own copy of the conversation that source has.
func (b *Block) CopyConversation(source *Block, sessionID string) {
	b.Meta.Set(MetaSessionID, sessionID)
	b.Private.Memo, b.Context = source.Private.Memo, source.Context
}

// LeaveConversation has the block's next process begin a conversation of its own, from a record of the transcript.
func (b *Block) LeaveConversation() {
	delete(b.Meta, MetaSessionID)
	b.Private.Lost, b.Private.Memo, b.Context = &Lost{}, nil, nil
}

// LeaveDriver forgets what means nothing to an agent with another driver.
func (b *Block) LeaveDriver() {
	b.Model, b.Effort, b.AnsweredBy = "", "", ""
	b.AllowedTools, b.Private.Rules = nil, nil
}

// CopyPermissions gives a new fork the tools of source and, on the same agent, what was allowed always and its MCP servers.
func (b *Block) CopyPermissions(source *Block) {
	b.Private.OnlyTools = source.Private.OnlyTools
	if b.Agent == source.Agent {
		b.Private.Rules = slices.Clone(source.Private.Rules)
		b.AllowedTools = source.AllowedTools
		b.SetMCPServers(source.Private.MCPServers)
	}
}

// SetMCPServers gives a session the servers for its next turn.
func (b *Block) SetMCPServers(servers map[string]agent.MCPServer) {
	b.Private.MCPServers, b.MCPServerNames = servers, slices.Sorted(maps.Keys(servers))
}

// JoinTree makes a new block a subagent of lead. Unless onlyTools is nil, it may use no others.
func (b *Block) JoinTree(lead *Block, onlyTools []string) {
	b.ParentID, b.Depth = &lead.ID, lead.Depth+1
	b.ContinueAfterLimit = lead.ContinueAfterLimit
	b.Private.RootID, b.Private.OnlyTools = lead.Private.RootID, onlyTools
}

// ForbidSubagents keeps the top of a tree from starting more. Its guards still bind those that it has.
func (b *Block) ForbidSubagents() { b.Private.FormerGuards, b.Subagents = b.Guards(), nil }

// CountSubagent has a lead's counts follow a change to one of its subagents.
func (b *Block) CountSubagent(was, is fact.Standing) {
	count := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	p := &b.Private
	p.BusyChildren += count(is.Busy) - count(was.Busy)
	p.CutChildren += count(is.Cut) - count(was.Cut)
	p.NeedyChildren += count(is.Needy) - count(was.Needy)
	p.LimitedChildren += count(is.AwaitsReset) - count(was.AwaitsReset)
	p.Reserved += is.Reserved - was.Reserved
}
