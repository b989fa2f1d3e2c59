package wire

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/agent"
)

// The headings of a message's attached files, which follow its text or come before it.
const (
	pathsAfter  = "The user attached these files. Read them where they are, and do not change them:"
	PathsBefore = "Attached files:"
)

// listedPaths finds either heading, with its paths.
var listedPaths = regexp.MustCompile(`^` + PathsBefore + `(?:\n/.*/attachments/.*)+|` + regexp.QuoteMeta(pathsAfter) + `(?:\n- /.*)+`)

// WithoutPaths returns the person's own part of a prompt that a CLI has saved or, if there is none, the name of a file that it had.
func WithoutPaths(saved string) string {
	at := listedPaths.FindStringIndex(saved)
	if at == nil {
		return saved
	}
	list := saved[at[0]:at[1]]
	if strings.HasPrefix(list, pathsAfter) {
		list = list[:max(0, strings.LastIndex(list, " ("))] // its media type
	}
	return cmp.Or(strings.TrimSpace(saved[:at[0]]+saved[at[1]:]), path.Base(list))
}

// TextWithPaths returns a message's text, followed by where its files are. A path
// costs the model's context nothing, and no model refuses one, whatever the file holds.
func TextWithPaths(message agent.Message) string {
	if len(message.Files) == 0 {
		return message.Text
	}
	var text strings.Builder
	text.WriteString(message.Text + "\n\n" + pathsAfter)
	for _, file := range message.Files {
		fmt.Fprintf(&text, "\n- %s (%s)", file.Path, file.MediaType)
	}
	return strings.TrimLeft(text.String(), "\n")
}
