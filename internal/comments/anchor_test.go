package comments

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func commentOn(t *testing.T, file string, draft NewComment) Comment {
	t.Helper()
	draft.Path, draft.Text = "file", "Why?"
	require.NoError(t, draft.Check())
	c, err := draft.On(strings.Fields(file))
	require.NoError(t, err)
	return c
}

func TestCommentFollowsItsLines(t *testing.T) {
	const outdated = 0
	for name, c := range map[string]struct {
		before    string
		line, end int
		after     string
		want      int
	}{
		"lines are added above":          {"a b c", 2, 3, "x y a b c", 4},
		"they move far":                  {"a b c d e", 1, 1, "b c d e a", 5},
		"one of a range changes":         {"a b c", 1, 3, "a x c", outdated},
		"the file goes":                  {"a", 1, 1, "", outdated},
		"a twin takes its number":        {"a } b } c", 2, 2, "x } a } b } c", 4},
		"it goes and its twin stays":     {"a b c } d e f g }", 4, 4, "a b c d e f g }", outdated},
		"its neighbours change":          {"a } b }", 2, 2, "x } y }", 2},
		"the file is in an old encoding": {"a caf\xe9", 2, 2, "x a caf\xe9", 3},
	} {
		comment := commentOn(t, c.before, NewComment{Line: c.line, EndLine: c.end})
		comment.Follow(strings.Fields(c.after))
		assert.Equal(t, c.want == outdated, comment.Outdated, name)
		assert.Equal(t, cmp.Or(c.want, c.line), comment.Line, name)
	}
}

func TestCommentIsAboutWhatTheReaderSaw(t *testing.T) {
	moved := commentOn(t, "x a b", NewComment{Line: 1, EndLine: 2, Quote: new("a\r\nb")})
	assert.Equal(t, []any{2, 3, false}, []any{moved.Line, moved.EndLine, moved.Outdated})
	still := commentOn(t, "x a b", NewComment{Line: 2, EndLine: 3, Quote: new("a\nb")})
	assert.Equal(t, []any{2, 3, "a\nb", false}, []any{still.Line, still.EndLine, still.Quote, still.Outdated})
	gone := commentOn(t, "x", NewComment{Line: 7, Quote: new("a")})
	assert.Equal(t, []any{7, "a", true}, []any{gone.Line, gone.Quote, gone.Outdated})
}

// Whatever a client quotes, a comment that is not outdated is on the lines that it quotes.
func FuzzQuote(f *testing.F) {
	f.Add("a\n}\nb\n}", "}", uint8(3), "x\na\n}\nb\n}")
	f.Fuzz(func(t *testing.T, before, quote string, line uint8, after string) {
		c, err := NewComment{Line: int(line) + 1, Quote: &quote}.On(strings.Split(before, "\n"))
		if err != nil {
			t.Skip("it is too long")
		}
		file := strings.Split(after, "\n")
		if c.Follow(file); !c.Outdated {
			require.Equal(t, asStored(c.Quote), asStored(strings.Join(file[c.Line-1:c.EndLine], "\n")))
		}
	})
}

func TestQuotedCodeCannotEndItsQuote(t *testing.T) {
	message, err := Message([]Comment{commentOn(t, "``` code ```", NewComment{Line: 1, EndLine: 3})}, "Thanks")
	require.NoError(t, err)
	assert.Equal(t, heading+"\nfile:1-3 (new side)\n````\n```\ncode\n```\n````\nWhy?\n\n---\n\nThanks", message)
}

func TestCommentsMakeNoMessageOverItsLimit(t *testing.T) {
	long := commentOn(t, strings.Repeat("x", maxQuoteBytes), NewComment{Line: 1})
	_, err := Message(slices.Repeat([]Comment{long}, maxMessage/maxQuoteBytes), "")
	assert.ErrorContains(t, err, "32 MiB")
}
