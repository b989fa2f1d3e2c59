package turn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
)

const (
	requestPrefix = "req_"
	// maxRequests bounds the requests that are open at once, and the denials that a result lists.
	maxRequests = 64
)

// Decision is a person's answer to a request.
type Decision struct {
	Decision event.Outcome     `json:"decision" enum:"allow,allow_always,allow_project,deny" doc:"allow_always holds for this session. allow_project holds for this agent's sessions in its project."`
	Message  string            `json:"message,omitempty" doc:"Tells the agent why it was denied."`
	Answers  map[string]string `json:"answers,omitempty" doc:"For a question: the answer to each, by its text."`
}

// openRequest is kept under an id of Belay's own, since a driver's repeat from one process to the next.
type openRequest struct {
	DriverID string `json:"driver_id"`
	Rule     string `json:"rule,omitempty"`
	Covers   string `json:"covers,omitempty"`
}

type reply struct {
	driverID string
	answer   agent.Answer
}

// NotOpen is the error for an answer to a request that is not open.
func NotOpen(requestID string) error {
	if !strings.HasPrefix(requestID, requestPrefix) {
		return fault.New(fault.NotFound, "not_found", "no request %q", requestID)
	}
	return fault.New(fault.Conflict, "request_resolved", "request %q has already been resolved", requestID)
}

func (s sink) Ask(request agent.Request) {
	p := s.p
	p.progressed()
	switch {
	case p.state.Unattended:
		if len(p.state.Denied) < maxRequests {
			p.state.Denied = append(p.state.Denied, request.Denial())
		}
		p.replies = append(p.replies, reply{request.ID, agent.Answer{Message: "Nobody is here to approve this. Carry on without it."}})
	case p.allowedAlways(request.Rule):
		p.replies = append(p.replies, reply{request.ID, agent.Answer{Allow: true}})
	case len(p.state.Requests) == maxRequests:
		p.replies = append(p.replies, reply{request.ID, agent.Answer{Message: "Too many requests are waiting for an answer."}})
	default:
		p.open(request)
	}
}

// allowedAlways reports whether a person has allowed a rule for this session or its project.
func (p *Pump) allowedAlways(rule string) bool {
	switch {
	case rule == "" || p.state.Settings.PermissionMode == agent.ModePlan:
		return false
	case slices.Contains(p.rules, blocks.Digest(rule)):
		return true
	case p.projectRules == nil:
		return false
	}
	allowed, err := p.projectRules.Allows(p.env.DB.Read, rule)
	if err != nil {
		p.env.Log.Error().Err(err).Str("block", p.blockID).Msg("a project's rules could not be read, so a person is asked")
	}
	return allowed
}

// allowInProject stores a rule before the agent hears of it.
func (p *Pump) allowInProject(request openRequest) error {
	switch {
	case p.projectRules == nil:
		return fault.Field("decision", "a project's rules do not apply to subagents: answer allow or allow_always")
	case request.Rule == "":
		return nil
	}
	return p.env.DB.Write(func(tx *db.Tx) error {
		return p.projectRules.Add(tx, request.Rule, cmp.Or(request.Covers, request.Rule))
	})
}

// sendReplies gives the answers that Ask has queued, since a driver must not be called from within itself.
func (p *Pump) sendReplies() {
	for len(p.replies) > 0 {
		next := p.replies[0]
		p.replies = p.replies[1:]
		p.protocol.Answer(p.sink(), next.driverID, next.answer)
	}
}

func (p *Pump) open(request agent.Request) {
	ev := event.Event{
		Type: event.TypeRequest, Time: p.now, RequestID: requestPrefix + blocks.NewID(), Kind: request.Kind,
		Tool: request.Tool, CallID: request.CallID, Input: request.Input, Edits: request.Edits,
		ToolKind: request.ToolKind, Subject: request.Subject, Rule: request.Covers,
	}
	p.state.Requests[ev.RequestID] = openRequest{DriverID: request.ID, Rule: request.Rule, Covers: request.Covers}
	p.write(func(tx *db.Tx) error {
		stored, err := p.env.Files.Append(tx, p.blockID, ev)
		if err != nil {
			return fmt.Errorf("open a request: %w", err)
		}
		return p.env.Blocks.Edit(tx, p.blockID, func(b *blocks.Block) {
			b.Requests = append(b.Requests, stored)
			b.Emit(fact.RequestOpened{Block: b.Ref(), RequestID: stored.RequestID, Kind: stored.Kind})
		})
	})
}

// Answer resolves an open request, and waits until that is stored.
func (p *Pump) Answer(requestID string, d Decision) error {
	request, open := p.state.Requests[requestID]
	if !open || p.Ending() {
		return NotOpen(requestID)
	}
	if d.Decision == event.AllowProject {
		if err := p.allowInProject(request); err != nil {
			return err
		}
	}
	p.act(func(s sink) {
		if d.Decision == event.AllowAlways && request.Rule != "" {
			rule := blocks.Digest(request.Rule)
			p.rules = append(slices.Clip(p.rules), rule)
			p.edit(func(b *blocks.Block) { b.Private.Rules = append(b.Private.Rules, rule) })
		}
		p.resolve(resolution(requestID, d.Decision, d.Message))
		p.protocol.Answer(s, request.DriverID, agent.Answer{Allow: d.Decision != event.Deny, Message: d.Message, Answers: d.Answers})
	})
	return p.Sync()
}

func (s sink) Withdraw(driverID string) {
	outcome := s.p.unanswered()
	if !s.p.Cancelling() {
		outcome = event.Expired // the agent has given up waiting by itself
	}
	for id, request := range s.p.state.Requests {
		if request.DriverID == driverID {
			s.p.resolve(resolution(id, outcome, ""))
		}
	}
}

func (p *Pump) withdrawAll() {
	for _, id := range slices.Sorted(maps.Keys(p.state.Requests)) {
		p.resolve(resolution(id, p.unanswered(), ""))
	}
}

// unanswered is the outcome of a request that the agent gives up.
func (p *Pump) unanswered() event.Outcome {
	if override := p.state.Override; override != nil && override.Status != event.StatusCancelled {
		return event.Expired
	}
	return event.Withdrawn
}

// resolution is the event that closes a request. Of what a person said, it keeps the reason for a denial.
func resolution(requestID string, outcome event.Outcome, said string) event.Event {
	ev := event.Event{Type: event.TypeRequestResolved, RequestID: requestID, Outcome: outcome}
	if outcome == event.Deny {
		ev.Text = event.TextOf(said)
	}
	return ev
}

func (p *Pump) resolve(resolved event.Event) {
	delete(p.state.Requests, resolved.RequestID)
	p.restartClock()
	p.write(func(tx *db.Tx) error {
		_, err := p.env.Blocks.Update(tx, p.blockID, func(b *blocks.Block) error { return p.env.resolve(tx, b, resolved) })
		return err
	})
}

// resolve closes a request, inside an Update of b.
func (e *Env) resolve(tx *db.Tx, b *blocks.Block, resolved event.Event) error {
	b.Requests = slices.DeleteFunc(slices.Clone(b.Requests), func(r event.Event) bool { return r.RequestID == resolved.RequestID })
	if _, err := e.Files.Append(tx, b.ID, resolved); err != nil {
		return fmt.Errorf("close request %s: %w", resolved.RequestID, err)
	}
	return nil
}
