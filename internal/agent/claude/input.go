package claude

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// literalSince is the first version that obeys client_composed, and so can take any text as written.
const literalSince = "2.1.248"

// mention finds an @ that the CLI would take for the start of a file to read.
var mention = regexp.MustCompile(`(^|[\s\v\p{Z}\x{FEFF}。、？！])@`)

// input is a message on its way to the CLI.
type input struct {
	UUID    string            `json:"UUID"`
	Text    string            `json:"Text"`
	Images  []json.RawMessage `json:"Images,omitempty"` // as blocks of content
	Literal bool              `json:"Literal"`
	// Paths are those of all attached files, and Documents the blocks of the PDFs among them.
	Paths     []string          `json:"Paths,omitempty"`
	Documents []json.RawMessage `json:"Documents,omitempty"`
}

func (p *protocol) Send(out agent.Sink, m agent.Message) {
	in := input{UUID: p.nextUUID(), Text: m.Text, Literal: m.Literal}
	for _, image := range wire.Images(m) {
		source := object{"type": "base64", "media_type": image.MediaType, "data": image.Data}
		in.Images = append(in.Images, event.JSON(object{"type": "image", "source": source}))
	}
	p.attach(&in, m.Files)
	if len(in.Documents) > 0 {
		p.Fallback = &fallback{ID: m.ID, Input: in}
		p.Fallback.Input.Documents = nil
	}
	p.Pending = append(p.Pending, message{ID: m.ID, UUID: in.UUID})
	switch {
	case len(p.Unsent) > 0, p.Overflow != nil:
		p.Unsent = append(p.Unsent, in)
	case p.awaitsRules(), p.Version == nil && in.Literal && defuse(in.Text) != in.Text:
		p.Unsent = append(p.Unsent, in)
		p.request(out, object{"subtype": "get_binary_version"})
	default:
		p.writeInput(out, in)
	}
}

func (p *protocol) nextUUID() string { return uuid.NewSHA1(p.Seed, []byte(p.nextID(""))).String() }

// learnVersion sends the messages whose form depends on the CLI's version.
func (p *protocol) learnVersion(out agent.Sink, version string) {
	p.Version = new(strings.Clone(version))
	p.sendUnsent(out)
}

func (p *protocol) sendUnsent(out agent.Sink) {
	if p.awaitsRules() {
		return
	}
	for _, in := range p.Unsent {
		p.writeInput(out, in)
	}
	p.Unsent = nil
}

// dropUnsent cancels the messages that the CLI has not been given.
func (p *protocol) dropUnsent(out agent.Sink) {
	unsent := p.Unsent
	p.Unsent = nil
	for _, in := range unsent {
		if i := p.findPending(in.UUID); i >= 0 {
			p.drop(out, i)
		}
	}
}

func (p *protocol) writeInput(out agent.Sink, in input) {
	frame := object{"type": "user", "uuid": in.UUID}
	if in.Literal {
		frame["client_composed"] = true
		if p.Version == nil || !agent.AtLeast(*p.Version, literalSince) {
			in.Text = defuse(in.Text)
		}
	}
	frame["message"] = object{"role": "user", "content": in.content()}
	write(out, frame)
}

// defuse keeps text from running a command or naming a file to read, by an invisible character.
func defuse(text string) string {
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		text = wire.WordJoiner + text
	}
	if !strings.Contains(text, "@") {
		return text
	}
	return mention.ReplaceAllString(text, "${1}"+wire.WordJoiner+"@")
}

func (in input) content() any {
	blocks := slices.Concat(in.Images, in.Documents)
	if len(in.Paths) > 0 {
		blocks = append(blocks, event.JSON(object{"type": "text", "text": wire.PathsBefore + "\n" + strings.Join(in.Paths, "\n")}))
	}
	switch {
	case len(blocks) == 0:
		return in.Text
	case strings.TrimSpace(in.Text) == "":
		return blocks
	}
	return append(blocks, event.JSON(object{"type": "text", "text": in.Text}))
}
