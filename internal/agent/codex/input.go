package codex

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
)

var (
	// mention finds what loads a skill into the conversation, wherever it stands in a message.
	mention = regexp.MustCompile(`\$[\w:-]+`)
	command = regexp.MustCompile(`^/[\w:-]+(\s|$)`)
)

// input is a message that waits for Codex to be ready for it.
type input struct {
	ID      string   `json:"ID"`
	Text    string   `json:"Text"`
	Images  []string `json:"Images"` // data URLs
	Literal bool     `json:"Literal"`
	// Own marks one that the driver wrote itself, and that is no message of the block's.
	Own bool `json:"Own"`
	// Steer marks one that was given to a running turn. If Codex refuses it, it waits for the next.
	Steer bool `json:"Steer"`
}

func inputOf(message agent.Message) input {
	in := input{ID: message.ID, Text: wire.TextWithPaths(message), Literal: message.Literal}
	for _, image := range wire.Images(message) {
		in.Images = append(in.Images, "data:"+image.MediaType+";base64,"+base64.StdEncoding.EncodeToString(image.Data))
	}
	return in
}

func (in input) compacts() bool {
	return !in.Literal && len(in.Images) == 0 && strings.TrimSpace(in.Text) == "/"+wire.Compact
}

// content returns a message as Codex takes it. A skill is offered as /name, and is $name to Codex.
func (p *protocol) content(in input) []object {
	text := in.Text
	if in.Literal {
		text = mention.ReplaceAllStringFunc(text, func(found string) string {
			if p.isSkill(found[1:]) {
				return "$" + wire.WordJoiner + found[1:] // reads the same, and is no mention
			}
			return found
		})
	} else if found := strings.TrimSpace(command.FindString(text)); found != "" && p.isSkill(found[1:]) {
		text = "$" + text[1:]
	}
	var content []object
	if text != "" || len(in.Images) == 0 {
		content = append(content, object{"type": "text", "text": text})
	}
	for _, url := range in.Images {
		content = append(content, object{"type": "image", "url": url})
	}
	return content
}

func (p *protocol) isSkill(name string) bool {
	return name != wire.Compact && slices.ContainsFunc(p.Menu.Commands, func(c agent.Choice) bool { return c.Name == name })
}
