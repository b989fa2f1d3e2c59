package history

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/belay/belay/internal/event"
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
		"1. Run:\n   ```sh\n   a[0] < b && echo `x`\n\n   \tdone\n   ```\n2. Then\n   - ```go\n     <b>\n     ```\n   - [x] done",
		"Like so:\n\n    if a[0] < b {\n    \treturn &x\n    }\n\nDone.",
		"> Quoted:\n> ~~~\n> <i>\n> ~~~\nlazy `a | b`, `` `x` ``, x=`<y>` and `two\nlines`",
		"Title `<a>`\n===\n\nA \\<b\\> at <https://example.com>,  \nbroken\n    - and no list\n\n***",
		"| a | b |\n|---|--:|\n| `x \\| <y>` | [1] |",
		"```\nnever closed <b>\n\n",
	} {
		assert.Equal(t, render(t, text), render(t, inert(text)), text)
	}
}

func TestHTMLStaysText(t *testing.T) {
	assert.Equal(t, "<p>&lt;div&gt;\n&lt;b&gt;x&lt;/b&gt; <code>&lt;i&gt;</code></p>\n", render(t, inert("<div>\n<b>x</b> `<i>`")))
}

func TestATextThatWouldTakeTooLongToParseIsShownAsItIs(t *testing.T) {
	for _, text := range []string{strings.Repeat("> ", 100) + "<b>\n", strings.Repeat("<b>\n", maxParsed), strings.Repeat("\\`` \n", 30_000)} {
		assert.True(t, "```\n"+text+"```" == inert(text))
	}
}

func TestCodeInAToolCallIsExportedAsItself(t *testing.T) {
	const code = "if a[0] < b {\n\tprint(\"```\")\n}\n"
	var out bytes.Buffer
	doc := document{out: bufio.NewWriter(&out)}
	doc.add(event.Event{
		Type: event.TypeToolCall, Name: "Write", Input: event.JSON(map[string]any{"file": "a.go", "content": code, "force": true}),
		Edits: []event.Edit{{Path: "a.go", New: code}},
	})
	doc.add(event.Event{Type: event.TypeToolCall, Name: "Bash", Input: event.JSON(map[string]string{"command": code})})
	require.NoError(t, doc.out.Flush())

	assert.Equal(t, []string{"{\n  \"force\": true\n}\n", code, code}, codeBlocks(out.String()))
	assert.Contains(t, render(t, out.String()), "Contents of a.go")
}

func TestACallIsExportedByItsKindAndSubject(t *testing.T) {
	var out bytes.Buffer
	doc := document{out: bufio.NewWriter(&out)}
	call := event.Event{
		Type: event.TypeToolCall, Name: "run_shell", Tool: "run_shell", Kind: event.RequestPermission,
		ToolKind: event.ToolCommand, Subject: "ls <a>", Input: event.JSON(map[string]string{"cmd": "ls <a>"}),
	}
	doc.add(call)
	call.Type = event.TypeRequest
	doc.add(call)
	doc.add(event.Event{Type: event.TypeToolCall, Name: "order", ToolKind: event.ToolOther, ParentCallID: "c"})
	require.NoError(t, doc.out.Flush())

	const command = "\n\n```sh\nls <a>\n```\n\n"
	assert.Equal(t, "## Assistant\n\n**Command**"+command+"**Request: permission command**"+command+"## Assistant's subagent\n\n**Tool call: order**\n\n", out.String())
}

func TestAResultThatDoesNotFollowItsCallNamesIt(t *testing.T) {
	var out bytes.Buffer
	doc := document{out: bufio.NewWriter(&out)}
	for step := range strings.FieldsSeq("call:ls result:ls call:pwd call:date result:pwd result:date") {
		kind, command, _ := strings.Cut(step, ":")
		doc.add(event.Event{Type: event.Type("tool_" + kind), CallID: command, ToolKind: event.ToolCommand, Subject: command})
	}
	require.NoError(t, doc.out.Flush())

	assert.Regexp(t, `(?s)result\*\*\n.*result\*\* of pwd\n.*result\*\* of date\n`, out.String())
}

// codeBlocks returns the code that a renderer finds in some Markdown.
func codeBlocks(markdown string) (blocks []string) {
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader([]byte(markdown))), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && (node.Kind() == ast.KindCodeBlock || node.Kind() == ast.KindFencedCodeBlock) {
			blocks = append(blocks, string(node.Lines().Value([]byte(markdown))))
		}
		return ast.WalkContinue, nil
	})
	return blocks
}

func joined(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 25), func(p []string) string { return strings.Join(p, "") })
}

func TestCodeIsKeptExactlyWhereverItStands(t *testing.T) {
	texts := joined("\n", "\n\n", "> ", "- ", "1. ", "  ", "    ", "```\n", "~~~\n", "````go\n", "a[0] < b", "`x`", "x\ty", "# ")
	rapid.Check(t, func(t *rapid.T) {
		markdown := texts.Draw(t, "text") + "\n"
		assert.Equal(t, codeBlocks(markdown), codeBlocks(inert(markdown)+"\n"))
	})
}

func TestNoTextComesAliveInAnExport(t *testing.T) {
	text := joined(
		"<img src=//evil onerror=x>", "<script>", "<javascript:x>", "[a](javascript:x)", "![a](https://evil/i.png)", "[a](https://ok/)",
		"[r]: javascript:x", "[r]", "![r]", "!", "[", "]", "(", ")", "`", "``", "```", "~~~", "\\", "|", "|-|-|", "\n", "\n\n", "\r", " ", "    ", "\t",
		"> ", "- ", "1. ", "*", "a", "https://ok/", "&lt;", "\f", "\u00a0", "`<script>`", "\n```\n", "www.a.b/", "=", "-", "<", ":",
	)
	rapid.Check(t, func(t *rapid.T) {
		parts := []string{
			"# " + inline(text.Draw(t, "name")), inert(text.Draw(t, "answer")), "**Tool result**", fenced("", text.Draw(t, "output")),
			inert(text.Draw(t, "next")), inert(text.Draw(t, "last")), "> " + inline(text.Draw(t, "notice")), "## End",
		}
		page := render(t, strings.Join(parts, "\n\n"))
		for _, live := range []string{"<img", "<script", `href="javascript`} {
			assert.NotContains(t, page, live)
		}
		assert.Contains(t, page, "<h2>End</h2>")
	})
}
