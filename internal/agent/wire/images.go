package wire

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Images returns a message's images, each with the type that its bytes have, and says which
// it leaves out as being none. A model refuses either mistake, and goes on refusing the
// conversation that holds it.
func Images(out agent.Sink, message agent.Message) []event.Attachment {
	var images []event.Attachment
	for _, image := range message.Attachments {
		image.MediaType = http.DetectContentType(image.Data)
		if slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType) {
			images = append(images, image)
		} else {
			out.Event(event.Notice(fmt.Sprintf("The attachment %q was not sent: it is no PNG, JPEG, GIF or WebP image.", image.Name)))
		}
	}
	return images
}
