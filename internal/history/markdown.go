package history

import (
	"regexp"
	"strings"
)

// An export is opened in renderers that Belay does not choose. So nothing in it
// relies on their sanitizing: every character that could begin a tag, a link or
// an image is escaped, except in code whose bounds this file has written itself.

var (
	fenceStart = regexp.MustCompile("^([ \t]*)(`{3,}|~{3,})[ \t]*([\\w+#.-]*)[^`]*$")
	// webLink is the one kind of link that is kept: it does nothing until it is clicked, and then only navigates.
	webLink = regexp.MustCompile(`^\[[\pL\pN _.,:/#'-]+\]\(https?://[\w./:%#?=&~+@-]+\)`)
	// codeSpan holds no pipe, as a table would split it there.
	codeSpan = regexp.MustCompile("^`[^`|]+`")
)

// inert returns Markdown that reads the same, and can run and fetch nothing.
func inert(text string) string {
	var out []string
	var fence, indent, language string
	var code []string
	endCode := func() {
		out = append(out, "", fenced(language, strings.Join(code, "\n")), "")
		fence, code = "", nil
	}
	for line := range strings.SplitSeq(unixLines(text), "\n") {
		if trimmed := strings.TrimSpace(line); fence != "" && strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
			endCode()
		} else if fence != "" {
			code = append(code, strings.TrimPrefix(line, indent))
		} else if start := startOfFence(line); start != nil {
			indent, fence, language = start[1], start[2], start[3]
		} else {
			out = append(out, inertLine(line))
		}
	}
	if fence != "" {
		endCode()
	}
	return strings.Trim(strings.Join(out, "\n"), "\n")
}

func startOfFence(line string) []string {
	if !strings.Contains(line, "```") && !strings.Contains(line, "~~~") {
		return nil
	}
	return fenceStart.FindStringSubmatch(line)
}

func inertLine(line string) string {
	if !strings.ContainsAny(line, "<[`\\~") {
		return line
	}
	var out strings.Builder
	for i := 0; i < len(line); i++ {
		rest, kept := line[i:], ""
		switch c := line[i]; {
		case c == '`' && startsWord(line, i):
			if kept = codeSpan.FindString(rest); strings.HasPrefix(rest[len(kept):], "`") {
				kept = ""
			}
		case c == '[' && (i == 0 || line[i-1] != '!'):
			kept = webLink.FindString(rest)
		case c == '\\' && len(rest) > 1 && strings.ContainsRune("\\*_#|.-+>()", rune(rest[1])):
			kept = rest[:2]
		}
		switch {
		case kept != "":
			out.WriteString(kept)
			i += len(kept) - 1
		case strings.HasPrefix(rest, "~~~"):
			out.WriteString(`\~`)
		default:
			out.WriteString(escaped(line[i]))
		}
	}
	return out.String()
}

// startsWord keeps a backtick from being taken for code where a renderer may
// take it for the end of a bare URL, and what follows it for live Markdown.
func startsWord(line string, i int) bool {
	before := strings.TrimRight(line[max(0, i-4):i], `(*_"'`)
	return strings.HasSuffix(before, " ") || before == "" && i <= 4
}

func escaped(c byte) string {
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
		return string([]byte{c})
	}
}

// inline returns plain text as one line of Markdown.
func inline(text string) string {
	var out strings.Builder
	for _, c := range []byte(strings.Join(strings.Fields(text), " ")) {
		if c == '*' || c == '~' {
			out.WriteByte('\\')
		}
		out.WriteString(escaped(c))
	}
	return out.String()
}

// fenced returns a code block that nothing in text can close.
func fenced(language, text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

func unixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}
