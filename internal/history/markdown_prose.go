package history

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/util"
)

var (
	// webLink matches the only links that are kept: they do nothing until they are clicked, and then only navigate.
	webLink = regexp.MustCompile(`^(?:\[[\pL\pN _.,:/#'*()-]+\]\(https?://[\w./:%#?=&~+@-]+\)|<https?://[\w./:%#?=&~+@-]+>)`)
	// tableRule finds the line that makes a paragraph a table, to the renderers that have them.
	tableRule = regexp.MustCompile(`(?m)^[ \t|:]*-[ \t|:-]*$`)
	// blockStart matches a line that would end a paragraph, were it not indented.
	blockStart = regexp.MustCompile(`^(?:[-+*#]+(?:\s|$)|\d+[.)](?:\s|$)|>|[-=*_\s]+$)`)
	// bareAddress matches a last word that a renderer may take for a link, with whatever follows it.
	bareAddress = regexp.MustCompile(`(?i)(?:://|www\.|@)\S*$`)
)

// paragraph is a paragraph or a heading being written.
type paragraph struct {
	out strings.Builder
	// inTable says that a pipe may end a cell, and mayLink that a bracket may begin a link or its definition.
	inTable, mayLink bool
	// text is yet to be escaped. The parser gives it in pieces.
	text []byte
}

// prose writes the text and the code of a paragraph or a heading.
func (s source) prose(node ast.Node) string {
	whole := s.lines(node)
	p := paragraph{
		inTable: strings.Contains(whole, "|") && tableRule.MatchString(whole),
		mayLink: strings.Contains(whole, "](") || strings.Contains(whole, "]:") || strings.Contains(whole, "!["),
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words, isText := child.(*ast.Text)
		if !isText {
			p.addCode(s.code(child))
			continue
		}
		p.text = append(p.text, words.Value(s)...)
		if words.HardLineBreak() {
			p.text = append(p.text, "  \n"...)
		} else if words.SoftLineBreak() {
			p.text = append(p.text, '\n')
		}
	}
	p.flush()

	lines := strings.Split(p.out.String(), "\n")
	for i := 1; i < len(lines); i++ {
		if blockStart.MatchString(lines[i]) {
			lines[i] = "    " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// code returns what a code span reads as, which is one line.
func (s source) code(span ast.Node) string {
	var code []byte
	for child := span.FirstChild(); child != nil; child = child.NextSibling() {
		if piece, ok := child.(*ast.Text); ok {
			code = append(code, piece.Value(s)...)
		}
	}
	return strings.ReplaceAll(string(code), "\n", " ")
}

func (p *paragraph) addCode(code string) {
	followsAddress := bareAddress.Match(p.text)
	p.flush()
	if followsAddress || p.inTable && strings.Contains(code, `\\|`) {
		p.out.WriteString("&#96;" + literal(code) + "&#96;") // to some renderers it would not be code
		return
	}
	if p.inTable {
		code = strings.ReplaceAll(strings.ReplaceAll(code, `\|`, "|"), "|", `\|`)
	}
	ticks := strings.Repeat("`", longestBackticks(code)+1)
	hasMargins := strings.HasPrefix(code, " ") && strings.HasSuffix(code, " ") && strings.TrimSpace(code) != ""
	if hasMargins || strings.HasPrefix(code, "`") || strings.HasSuffix(code, "`") {
		code = " " + code + " "
	}
	p.out.WriteString(ticks + code + ticks)
}

func (p *paragraph) flush() {
	for text := string(p.text); text != ""; {
		written, read := p.next(text)
		p.out.WriteString(written)
		text = text[read:]
	}
	p.text = p.text[:0]
}

// next returns how the beginning of some text is written, and how many of its bytes that stands for.
func (p *paragraph) next(text string) (written string, read int) {
	switch c := text[0]; {
	case c == '\\' && len(text) > 1 && util.IsPunct(text[1]):
		if entity := entityOf(text[1]); entity != "" {
			return entity, 2
		}
		return text[:2], 2
	case c == '[' && !p.mayLink, strings.HasPrefix(text, "< "), strings.HasPrefix(text, "<= "):
		return text[:1], 1
	case c == '[' || c == '<':
		if link := webLink.FindString(text); link != "" && !strings.HasSuffix(p.out.String(), "!") {
			return link, len(link)
		}
		return entityOf(c), 1
	case c == '`':
		return entityOf(c), 1
	case strings.HasPrefix(text, "~~~"):
		return `\~`, 1
	default:
		return text[:1], 1
	}
}

// entityOf returns the entity for a character that is never left to a backslash, or "" for any other.
func entityOf(c byte) string {
	switch c {
	case '<':
		return "&lt;"
	case '[':
		return "&#91;"
	case '`':
		return "&#96;"
	case '\\':
		return "&#92;"
	default:
		return ""
	}
}

// literal returns plain text as Markdown.
func literal(text string) string {
	var out strings.Builder
	for i, c := range []byte(text) {
		withinWord := i > 0 && i+1 < len(text) && util.IsAlphaNumeric(text[i-1]) && util.IsAlphaNumeric(text[i+1])
		switch entity := entityOf(c); {
		case entity != "":
			out.WriteString(entity)
		case c == '*', c == '~', c == '|', c == '&', c == '_' && !withinWord:
			out.WriteString(`\` + text[i:i+1])
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

// inline returns plain text as one line of Markdown.
func inline(text string) string { return literal(strings.Join(strings.Fields(text), " ")) }
