package wire

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/agent"
)

// TextWithPaths returns a message's text, followed by where its files are. A path
// costs the model's context nothing, and no model refuses one, whatever the file holds.
func TextWithPaths(message agent.Message) string {
	if len(message.Files) == 0 {
		return message.Text
	}
	var text strings.Builder
	text.WriteString(message.Text + "\n\nThe user attached these files. Read them where they are, and do not change them:")
	for _, file := range message.Files {
		fmt.Fprintf(&text, "\n- %s (%s)", file.Path, file.MediaType)
	}
	return strings.TrimLeft(text.String(), "\n")
}
