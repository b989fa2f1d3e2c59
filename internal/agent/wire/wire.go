// Package wire has the shapes that several CLIs' protocols have in common.
package wire

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/event"
)

const (
	// WordJoiner keeps a CLI from taking text for a command. It is invisible, and unlike a space is not trimmed away.
	WordJoiner = "\u2060"
	// Compact is the slash command that a driver offers for a CLI whose protocol has a call for it.
	Compact = "compact"

	maxDescription = 200
)

// CompactChoice returns the menu's entry for Compact.
func CompactChoice() agent.Choice {
	return agent.Choice{Name: Compact, Description: "Summarise the conversation to free context"}
}

// Choices reads a list of commands or models. They share no memory with the line, and so may be kept.
func Choices(list gjson.Result, nameField string) []agent.Choice {
	choices := []agent.Choice{}
	for _, entry := range list.Array() {
		if name := entry.Get(nameField).Str; name != "" {
			description := event.Clip(entry.Get("description").Str, maxDescription)
			choices = append(choices, agent.Choice{Name: strings.Clone(name), Description: strings.Clone(description)})
		}
	}
	return choices
}

// Input returns a tool's arguments, or an empty object if they are no object.
func Input(arguments gjson.Result) json.RawMessage {
	if !arguments.IsObject() || !jsonscan.Valid(arguments.Raw) {
		return json.RawMessage("{}")
	}
	return event.JSON(json.RawMessage(arguments.Raw))
}

// TextAndImages reads content that is a string or a list of parts, as MCP and OpenAI's API have them.
func TextAndImages(content gjson.Result) (string, []event.Attachment) {
	var texts []string
	var images []event.Attachment
	for _, part := range content.Array() {
		if text := cmp.Or(part.Str, part.Get("text").Str); text != "" {
			texts = append(texts, text)
			continue
		}
		mediaType, encoded := part.Get("mimeType").Str, part.Get("data").Str
		if url, inline := strings.CutPrefix(part.Get("image_url").Str, "data:"); inline {
			mediaType, encoded, _ = strings.Cut(url, ";base64,")
		}
		if strings.HasPrefix(mediaType, "image/") {
			images = append(images, Decoded("image", mediaType, encoded)...)
		}
	}
	return strings.Join(texts, "\n"), images
}

// ResetTime returns when a limit lifts, given in Unix seconds, or nil if that is unknown or beyond all reason.
func ResetTime(seconds int64) *time.Time {
	if seconds <= 0 || seconds > 1<<32 {
		return nil
	}
	return new(time.Unix(seconds, 0).UTC())
}
