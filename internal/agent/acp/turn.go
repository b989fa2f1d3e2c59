package acp

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const (
	codeAuthRequired = -32000
	codeCancelled    = -32800

	// prefaceTag encloses what Belay puts before a message.
	prefaceTag = "client_instructions"
	// failedPrompt begins the note of a prompt that the agent forgot when it failed.
	failedPrompt = "The user sent this earlier, and an error kept you from answering:\n"

	// The limits of what is kept to tell the model with the next prompt.
	maxNotes, maxNoteBytes = 16, 64 << 10
)

// message is an agent.Message with its images as content blocks, which survive being saved.
type message struct {
	ID      string   `json:"ID"`
	Text    string   `json:"Text"`
	Literal bool     `json:"Literal"`
	Images  []object `json:"Images"`
	Paths   []string `json:"Paths,omitempty"` // of its other attachments
}

func newMessage(m agent.Message) message {
	converted := message{ID: m.ID, Text: wire.TextWithPaths(m), Literal: m.Literal}
	for _, file := range m.Files {
		converted.Paths = append(converted.Paths, file.Path)
	}
	for _, image := range wire.Images(m) {
		converted.Images = append(converted.Images, object{
			"type": "image", "mimeType": image.MediaType, "data": base64.StdEncoding.EncodeToString(image.Data),
		})
	}
	return converted
}

// turn is a prompt that has no response yet.
type turn struct {
	Text      string      `json:"Text"`            // as much of the message's as a note could hold
	Paths     []string    `json:"Paths,omitempty"` // of its files
	Command   bool        `json:"Command"`         // it is one of the agent's slash commands
	Notes     int         `json:"Notes"`           // how many of the memo's notes went with it
	Cancelled bool        `json:"Cancelled"`
	Answered  bool        `json:"Answered"` // the agent has said or done something
	Kept      bool        `json:"Kept"`     // the agent is known to have kept the prompt, however the turn ends
	Draft     draft       `json:"Draft"`
	Calls     []*toolCall `json:"Calls"` // that have no result yet
	Ended     []string    `json:"Ended"` // the ids of the latest calls that have
	Requests  []request   `json:"Requests"`
	// Cost is what the session's total has risen by, if the agent reports one.
	Cost *float64 `json:"Cost"`

	Silent  bool `json:"Silent"`  // nothing has followed the latest call's end
	Several bool `json:"Several"` // the model has been called again, after a tool
	// Remarked says that a person has said something with an answer, which is among the notes.
	Remarked bool `json:"Remarked"`
	// FollowUps counts the prompts that have brought the model such remarks, and Earlier is what those before this one used.
	FollowUps int         `json:"FollowUps"`
	Earlier   event.Spend `json:"Earlier"`
}

// progress notes that the agent has said or begun something.
func (t *turn) progress() {
	t.Answered, t.Several, t.Silent = true, t.Several || t.Silent, false
}

func (p *protocol) prompt(out agent.Sink) {
	m := p.Waiting[0]
	if len(m.Images) > 0 && !p.Session.Images {
		p.failWaiting(out, event.Failed(event.CodeUnsupported, "attachments: the agent does not take images."))
		return
	}
	p.Waiting = p.Waiting[1:]
	p.Turn = &turn{Text: strings.Clone(event.Clip(m.Text, maxNoteBytes)), Paths: m.Paths, Command: !m.Literal && p.isCommand(m.Text)}

	if i := slices.Index(p.Memo.Notes, event.Clip(failedPrompt+p.Turn.Text, maxNoteBytes)); i >= 0 { // it is being sent again
		p.Memo.Notes = slices.Delete(p.Memo.Notes, i, i+1)
		p.remember(out)
	}

	var texts []string
	if p.Turn.Command {
		texts = []string{m.Text}
	} else {
		texts, p.Turn.Notes = []string{p.preface(), disarm(m.Text)}, len(p.Memo.Notes)
	}
	blocks := []object{}
	for _, text := range texts {
		if text != "" {
			blocks = append(blocks, object{"type": "text", "text": text})
		}
	}
	blocks = append(blocks, p.Dialect.link(p, out, m.Paths)...)
	p.Conn.Call(out, methodPrompt, object{"sessionId": p.Session.ID, "prompt": append(blocks, m.Images...)})
	out.Taken(m.ID) // what an agent forgets of it comes again as a note
}

// isCommand reports whether text is a slash command. An agent lists its
// commands some time after the session opens; until then any word may be one.
func (p *protocol) isCommand(text string) bool {
	word, slash := strings.CutPrefix(strings.TrimSpace(text), "/")
	if !slash || word == "" {
		return false
	}
	if end := strings.IndexAny(word, " \t\r\n"); end >= 0 {
		word = word[:end]
	}
	if p.Session.Menu.Commands == nil {
		return !strings.ContainsAny(word, "/.")
	}
	return slices.ContainsFunc(p.Session.Menu.Commands, func(c agent.Choice) bool { return c.Name == word })
}

// disarm keeps a message from being run as a command, or left out of the history as one.
func disarm(text string) string {
	if strings.IndexAny(strings.TrimLeft(strings.TrimSpace(text), "\uFEFF"), "/$?!") == 0 {
		return wire.WordJoiner + text
	}
	return text
}

// preface returns what the protocol has no field for: the system prompt, and the notes.
func (p *protocol) preface() string {
	parts := p.Memo.Notes
	if p.Settings.SystemPrompt != p.Instructed {
		parts = slices.Concat([]string{cmp.Or(p.Settings.SystemPrompt, "The standing instructions that were given here earlier no longer apply.")}, parts)
	}
	if len(parts) == 0 {
		return ""
	}
	return "<" + prefaceTag + ">\n" + strings.Join(parts, "\n\n") + "\n</" + prefaceTag + ">\n\n"
}

// note keeps something to tell the model with the next prompt.
func (p *protocol) note(out agent.Sink, text string) {
	text = event.Clip(text, maxNoteBytes)
	if len(p.Memo.Notes) < maxNotes && !slices.Contains(p.Memo.Notes, text) {
		p.Memo.Notes = append(p.Memo.Notes, text)
		p.remember(out)
	}
}

func (p *protocol) answered(out agent.Sink, m jsonrpc.Message) {
	if p.Turn == nil {
		return
	}
	var result event.Result
	switch reason := m.Result.Get("stopReason").Str; {
	case reason == "cancelled", m.Error != nil && p.Turn.Cancelled:
		result = agent.Cancelled()
	case m.Error != nil:
		result = failed(m.Error, event.CodeModelError)
	case reason == "max_tokens":
		result = event.Failed(event.CodeModelError, "The model ran out of tokens.")
	case reason == "max_turn_requests":
		result = event.Failed(event.CodeModelError, "The agent reached its limit of model calls for one turn.")
	case reason == "refusal":
		result = event.Failed(event.CodeModelError, "The model refused to go on.")
	default:
		result = event.Result{Status: event.StatusOK}
	}
	p.endTurn(out, m.Result, result)
}

func (p *protocol) endTurn(out agent.Sink, response gjson.Result, result event.Result) {
	t := p.Turn
	end := agent.TurnEnd{Result: result, Spend: p.spend(response.Get("usage"))}
	for _, m := range p.Waiting {
		end.Unanswered = append(end.Unanswered, m.ID)
	}
	p.withdrawRequests(out)
	p.abandonCalls(out)
	if response.Exists() && result.Status != event.StatusCancelled {
		p.completeDraft(out)
	}
	p.Dialect.conclude(p, out, response, &end)

	if (t.Kept || end.Status == event.StatusOK) && !t.Command { // otherwise the preface goes again
		p.Instructed = p.Settings.SystemPrompt
		if t.Notes > 0 {
			p.Memo.Notes = p.Memo.Notes[t.Notes:]
			p.remember(out)
		}
	}
	if end.Spend != nil {
		end.Spend = t.Earlier.Plus(end.Spend)
	}
	if end.Status == event.StatusOK && p.owesRemarks() {
		p.followUp(out, end.Spend)
		return
	}
	p.Turn = nil
	out.EndTurn(end)
}

// owesRemarks reports whether the turn must go on, so that the model hears what was said with an
// answer. A run's refusals matter only to an agent that stops at one.
func (p *protocol) owesRemarks() bool {
	const maxFollowUps = 8
	t := p.Turn
	return t.Remarked && len(p.Memo.Notes) > 0 && !t.Cancelled && t.FollowUps < maxFollowUps && (t.Silent || !p.launch.OneShot)
}

// followUp carries the turn on with a prompt that has only the notes.
func (p *protocol) followUp(out agent.Sink, spent event.Spend) {
	// It is answered already, as the model may have nothing to add.
	p.Turn = &turn{Notes: len(p.Memo.Notes), Answered: true, FollowUps: p.Turn.FollowUps + 1, Earlier: spent}
	out.Spent(spent)
	p.Conn.Call(out, methodPrompt, object{"sessionId": p.Session.ID, "prompt": []object{{"type": "text", "text": p.preface()}}})
}

// failWaiting ends the turn of messages that cannot be sent.
func (p *protocol) failWaiting(out agent.Sink, why event.Result) {
	if len(p.Waiting) > 0 {
		p.Waiting = nil
		out.EndTurn(agent.TurnEnd{Result: why, Spend: event.Spend{}})
	}
}

// failed classifies an error response. Some agents pass on a model's HTTP status as the code.
func failed(err *jsonrpc.Error, otherwise string) event.Result {
	text, status := describeError(err), int(max(0, err.Code))
	if err.Code == codeAuthRequired {
		status = http.StatusUnauthorized
	}
	switch code := failure.Code(status, text+"\n"+err.Data.Raw); code {
	case event.CodeNotLoggedIn:
		return event.Failed(code, "%s (Log in by running the agent in a terminal.)", text)
	case event.CodeModelError:
		return event.Failed(otherwise, "%s", text)
	default:
		return event.Failed(code, "%s", text)
	}
}

func describeError(err *jsonrpc.Error) string {
	text := cmp.Or(gjson.Get(err.Message, "error.message").Str, err.Message, "The agent reported an error.")
	if details := cmp.Or(err.Data.Str, err.Data.Get("details").Str, err.Data.Get("message").Str); details != "" {
		text += ": " + details
	}
	return event.Clip(text, 4<<10)
}
