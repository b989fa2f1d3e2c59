package history

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"
)

// render is a renderer that trusts its input entirely.
func render(t require.TestingT, markdown string) string {
	var page bytes.Buffer
	trusting := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	require.NoError(t, trusting.Convert([]byte(markdown), &page))
	return page.String()
}

func TestOrdinaryMarkdownReadsAsBefore(t *testing.T) {
	for _, text := range []string{
		"## Plan\n\n1. Make `List<T>` **generic**, as [the guide](https://example.com/a?b=c) says.\n2. Keep a[0] < b[1], and \\*stars\\*.",
		"Try:\n\n```html\n<img src=x onerror=alert(1)>\n[a](javascript:b)\n```\n\nDone (`a[i]`).",
		"| a | b |\n|---|---|\n| `<x>` | C:\\dir |",
		"````md\n```\ninner\n```\n````",
	} {
		assert.Equal(t, render(t, text), render(t, inert(text)), text)
	}
}

func TestNoTextComesAliveInAnExport(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"<img src=//evil onerror=x>", "<script>", "<javascript:x>", "[a](javascript:x)", "![a](https://evil/i.png)", "[a](https://ok/)",
		"[r]: javascript:x", "[r]", "![r]", "!", "[", "]", "(", ")", "`", "``", "```", "~~~", "\\", "|", "|-|-|", "\n", "\n\n", "\r", " ", "    ", "\t",
		"> ", "- ", "1. ", "*", "a", "https://ok/", "&lt;", "\f", "\u00a0",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 25), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		parts := []string{
			"# " + inline(text.Draw(t, "name")), inert(text.Draw(t, "answer")), "**Tool result**", fenced("", text.Draw(t, "output")),
			inert(text.Draw(t, "next")), "> " + inline(text.Draw(t, "notice")), "## End",
		}
		page := render(t, strings.Join(parts, "\n\n"))
		for _, live := range []string{"<img", "<script", `href="javascript`} {
			assert.NotContains(t, page, live)
		}
		assert.Contains(t, page, "<h2>End</h2>")
	})
}
