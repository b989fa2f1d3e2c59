package comments

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

// maxMessage is the limit of a message that comes in a request, which comments must not get around.
const maxMessage = 32 << 20

const heading = "Review comments on your changes. Paths are from the top of the repository.\n"

// Message words some comments for the agent, file by file, with the person's own text after them.
func Message(list []Comment, text string) (string, error) {
	var message strings.Builder
	message.WriteString(heading)
	for _, c := range slices.SortedStableFunc(slices.Values(list), func(a, b Comment) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	}) {
		fence := fenceFor(c.Quote)
		fmt.Fprintf(&message, "\n%s\n%s\n%s\n%s\n%s\n", c.place(), fence, c.Quote, fence, strings.TrimSpace(c.Text))
	}
	message.WriteString(closing(text))
	if message.Len() > maxMessage {
		return "", fault.Field("comments", "with their code they come to more than the %d MiB of a message: delete some", maxMessage>>20)
	}
	return message.String(), nil
}

// IsMessage reports whether Message could have made a message from a text.
func IsMessage(message, text string) bool {
	return strings.HasPrefix(message, heading) && strings.HasSuffix(message, closing(text))
}

func closing(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return "\n---\n\n" + text
}

func (c Comment) place() string {
	place := fmt.Sprintf("%s:%d", c.Path, c.Line)
	if c.EndLine > c.Line {
		place += fmt.Sprintf("-%d", c.EndLine)
	}
	side := "new side"
	if c.Side == workspace.Old {
		side = "old side: the code before your changes"
	}
	if c.Outdated {
		side += "; outdated: these lines have changed since"
	}
	return fmt.Sprintf("%s (%s)", place, side)
}

// fenceFor returns a Markdown fence that nothing in the code can close.
func fenceFor(code string) string {
	longest := 2
	for run := range strings.FieldsFuncSeq(code, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return strings.Repeat("`", longest+1)
}
