package history

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// An export is opened in renderers that Belay does not choose, and no two agree
// on every text. So a text is parsed, and written again in forms on which they
// do: all code is fenced anew, exactly as it was, and outside code whatever
// could begin a tag, a link or an image is escaped.

const (
	// maxParsed is the size past which a text is not parsed, but shown as it is, like code.
	maxParsed = 1 << 20
	// maxSearch bounds the parser's search for the ends of code spans, which at worst reads the text once for each backtick.
	maxSearch = 1 << 30
	// maxItemNumber is the largest that can begin an item of a list.
	maxItemNumber = 999_999_999
)

var (
	// tooDeep finds nesting on which a parser would spend far too long.
	tooDeep      = regexp.MustCompile(`(?m)^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){32}`)
	languageName = regexp.MustCompile(`^[\w+#.-]*`)
	// structure knows blocks and code. HTML, links and emphasis are only text to it.
	structure = parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 1),
			util.Prioritized(parser.NewThematicBreakParser(), 2),
			util.Prioritized(parser.NewListParser(), 3),
			util.Prioritized(parser.NewListItemParser(), 4),
			util.Prioritized(parser.NewCodeBlockParser(), 5),
			util.Prioritized(parser.NewATXHeadingParser(), 6),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 7),
			util.Prioritized(parser.NewBlockquoteParser(), 8),
			util.Prioritized(parser.NewParagraphParser(), 9),
		),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 1)),
	)
)

// inert returns Markdown that reads the same, can run and fetch nothing, and leaves nothing open at its end.
func inert(markdown string) string {
	markdown = strings.TrimLeft(unixLines(markdown), "\n")
	isIndented := strings.HasPrefix(markdown, " ") || strings.HasPrefix(markdown, "\t")
	if !isIndented && !strings.ContainsAny(markdown, "<[`~") {
		return strings.TrimRight(markdown, "\n")
	}
	if len(markdown) > maxParsed || strings.Count(markdown, "`") > maxSearch/len(markdown) || tooDeep.MatchString(markdown) {
		return fenced("", markdown)
	}
	s := source(markdown)
	return s.children(structure.Parse(text.NewReader(s)), "\n\n")
}

// source is a text that has been parsed. Its methods write parts of it again.
type source []byte

func (s source) children(parent ast.Node, separator string) string {
	var blocks []string
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		blocks = append(blocks, s.block(child))
	}
	return strings.Join(blocks, separator)
}

func (s source) block(node ast.Node) string {
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		return fenced(string(languageName.Find(node.Language(s))), s.lines(node))
	case *ast.CodeBlock:
		return fenced("", s.lines(node))
	case *ast.Heading:
		return strings.Repeat("#", node.Level) + " " + strings.ReplaceAll(s.prose(node), "\n", " ")
	case *ast.ThematicBreak:
		return "___"
	case *ast.Blockquote:
		return nested("> ", "> ", s.children(node, "\n\n"))
	case *ast.List:
		return s.list(node)
	default:
		return s.prose(node)
	}
}

func (s source) lines(node ast.Node) string {
	return string(node.Lines().Value(s))
}

func (s source) list(list *ast.List) string {
	separator := "\n\n"
	if list.IsTight {
		separator = "\n"
	}
	var items []string
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := fmt.Sprintf("%c ", list.Marker)
		if list.IsOrdered() {
			marker = fmt.Sprint(min(list.Start+len(items), maxItemNumber), marker)
		}
		items = append(items, nested(marker, strings.Repeat(" ", len(marker)), s.children(item, separator)))
	}
	return strings.Join(items, separator)
}

// nested puts a prefix before the first line of some blocks, and another before the rest.
func nested(first, rest, blocks string) string {
	lines := strings.Split(blocks, "\n")
	prefix := first
	for i, line := range lines {
		if line == "" {
			prefix = strings.TrimRight(prefix, " ")
		}
		lines[i] = prefix + line
		prefix = rest
	}
	return strings.Join(lines, "\n")
}

// fenced returns a code block that nothing in code can close.
func fenced(language, code string) string {
	fence := strings.Repeat("`", max(3, longestBackticks(code)+1))
	if code != "" && !strings.HasSuffix(code, "\n") {
		code += "\n"
	}
	return fence + language + "\n" + code + fence
}

func longestBackticks(code string) (longest int) {
	run := 0
	for _, c := range []byte(code) {
		run++
		if c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return longest
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}
