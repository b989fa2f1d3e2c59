package wire

import (
	"encoding/base64"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Images returns a message's images, each with the type that its bytes have. A model
// refuses one of another type, and goes on refusing the conversation that holds it.
func Images(message agent.Message) []event.Attachment {
	images := slices.Clone(message.Attachments)
	for i := range images {
		images[i].MediaType = http.DetectContentType(images[i].Data)
	}
	return images
}

// Decoded returns the attachment that a CLI gives in base64, or none if that is empty or damaged.
func Decoded(name, mediaType, encoded string) []event.Attachment {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return nil
	}
	return []event.Attachment{{Name: name, MediaType: mediaType, Bytes: len(data), Data: data}}
}
