package wire

import (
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

// listsOfPaths find each heading with its paths. Joined in one pattern, they would be slow on a long text.
var listsOfPaths = []*regexp.Regexp{
	regexp.MustCompile(`^` + PathsBefore + `(?:\n/.*/attachments/.*)+`),
	regexp.MustCompile(regexp.QuoteMeta(pathsAfter) + `(?:\n- /.*)+`),
}

// CutPaths parts a prompt that a CLI has saved from the list of its attached files, if it has one.
func CutPaths(saved string) (words, list string) {
	for _, pattern := range listsOfPaths {
		if at := pattern.FindStringIndex(saved); at != nil {
			return strings.TrimSpace(saved[:at[0]] + saved[at[1]:]), saved[at[0]:at[1]]
		}
	}
	return saved, ""
}

// WordsOrFile returns the person's own part of a saved prompt or, if there is none, the name of a file that it had.
func WordsOrFile(saved string) string {
	words, list := CutPaths(saved)
	if words != "" || list == "" {
		return words
	}
	if strings.HasPrefix(list, pathsAfter) {
		list = list[:max(0, strings.LastIndex(list, " ("))] // its media type
	}
	return path.Base(list)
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
