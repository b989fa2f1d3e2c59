package acp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// request is a request for permission, or for input, that has no answer yet.
type request struct {
	ID    string `json:"ID"`
	RPC   string `json:"RPC"` // the agent's id for it
	Title string `json:"Title"`
	// Elicitation holds the parameters of a request for input, as JSON.
	Elicitation string `json:"Elicitation"`
	// The ids of its options. Belay never picks one that lasts, which the agent might save in the user's settings.
	AllowOnce  string `json:"AllowOnce"`
	RejectOnce string `json:"RejectOnce"`
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	if p.Turn == nil {
		return
	}
	i := slices.IndexFunc(p.Turn.Requests, func(r request) bool { return r.ID == requestID })
	if i < 0 {
		return
	}
	r := p.Turn.Requests[i]
	p.Turn.Requests = slices.Delete(p.Turn.Requests, i, i+1)
	if answer.Message != "" {
		p.remark(out, r, answer)
	}
	switch {
	case r.Elicitation != "":
		p.Conn.Reply(out, r.RPC, elicitation(gjson.Parse(r.Elicitation)).Reply(answer))
	case !answer.Allow:
		p.choose(out, r, r.RejectOnce)
	case r.AllowOnce == "":
		p.choose(out, r, "")
		out.Event(event.Notice("The call was not allowed: the agent offered no way to allow it just once."))
	default:
		p.choose(out, r, r.AllowOnce)
	}
}

// remark keeps what a person said with an answer, for which the protocol has no room, until the prompt has ended.
func (p *protocol) remark(out agent.Sink, r request, answer agent.Answer) {
	verb := "refused"
	if answer.Allow {
		verb = "approved"
	}
	p.note(out, fmt.Sprintf("When the user %s %q, they said: %s", verb, r.Title, answer.Message))
	if !p.Turn.Remarked && !p.launch.OneShot {
		out.Event(event.Notice("This agent cannot be given a message while it works. It will get yours as soon as it stops."))
	}
	p.Turn.Remarked = true
}

// inputRequested opens a request for a form or a link, which commonly comes from an MCP server.
func (p *protocol) inputRequested(out agent.Sink, rpcID string, params gjson.Result) {
	r := request{RPC: rpcID, Title: params.Get("message").Str, Elicitation: cmp.Or(params.Raw, "{}")}
	if p.Turn == nil || p.Turn.Cancelled {
		p.choose(out, r, "")
		return
	}
	p.completeDraft(out)
	r.ID = p.nextID()
	p.Turn.Requests = append(p.Turn.Requests, r)
	question := elicitation(params).Request(r.ID)
	question.Tool, question.CallID = "elicitation", params.Get("toolCallId").Str // the protocol does not name the server
	out.Ask(question)
}

func elicitation(params gjson.Result) wire.Elicitation {
	return wire.Elicitation{Message: params.Get("message").Str, URL: params.Get("url").Str, Schema: params.Get("requestedSchema")}
}

// requestCancelled closes a request that the agent no longer waits for. It is still owed a response.
func (p *protocol) requestCancelled(out agent.Sink, rpcID string) {
	if p.Turn == nil {
		return
	}
	if i := slices.IndexFunc(p.Turn.Requests, func(r request) bool { return r.RPC == rpcID }); i >= 0 {
		p.Conn.Refuse(out, rpcID, codeCancelled, "Request cancelled")
		out.Withdraw(p.Turn.Requests[i].ID)
		p.Turn.Requests = slices.Delete(p.Turn.Requests, i, i+1)
	}
}

// choose answers a request with one of its options, or with none.
func (p *protocol) choose(out agent.Sink, r request, option string) {
	if r.Elicitation != "" {
		p.Conn.Reply(out, r.RPC, object{"action": "cancel"})
		return
	}
	outcome := object{"outcome": "cancelled"}
	if option != "" {
		outcome = object{"outcome": "selected", "optionId": option}
	}
	p.Conn.Reply(out, r.RPC, object{"outcome": outcome})
}

func (p *protocol) withdrawRequests(out agent.Sink) {
	for _, r := range p.Turn.Requests {
		p.choose(out, r, "")
		out.Withdraw(r.ID)
	}
	p.Turn.Requests = nil
}
