// Package jsonscan checks JSON that an agent wrote, and can pick values out of it
// in the same pass. gjson takes a pass to check and another for each level, and
// its check recurses without limit: a line of brackets would end the server.
package jsonscan

import (
	"math/bits"
	"strings"
)

// maxDepth keeps what is accepted within what every later reader of JSON can take.
const maxDepth = 1000

// Scanner decodes nothing. Each method consumes one value, and reports whether it was valid.
type Scanner struct {
	text  string
	at    int
	depth int
}

// New returns a scanner at the start of a text.
func New(text string) Scanner { return Scanner{text: text} }

// Valid reports whether a text is one JSON value, not too deeply nested.
func Valid(text string) bool {
	s := New(text)
	return s.Skip() && s.AtEnd()
}

// AtEnd reports whether nothing but spaces is left.
func (s *Scanner) AtEnd() bool {
	s.peek()
	return s.at == len(s.text)
}

// peek returns the next byte that is not a space, or 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// take consumes the next byte if it is c.
func (s *Scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// Raw stores a value as it is written.
func (s *Scanner) Raw(into *string) bool {
	s.peek()
	from := s.at
	valid := s.Skip()
	*into = s.text[from:s.at]
	return valid
}

// Object has member consume the value of each key. A value that is no object is skipped.
func (s *Scanner) Object(member func(key string) bool) bool {
	return s.list('{', '}', func() bool {
		if s.peek() != '"' {
			return false
		}
		from := s.at
		if !s.skipString() {
			return false
		}
		key := s.text[from+1 : s.at-1]
		return s.take(':') && member(key)
	})
}

// Array has element consume each element. A value that is no array is skipped.
func (s *Scanner) Array(element func() bool) bool { return s.list('[', ']', element) }

func (s *Scanner) list(opening, closing byte, item func() bool) bool {
	if !s.take(opening) {
		return s.Skip()
	}
	if s.take(closing) {
		return true
	}
	s.depth++
	if s.depth > maxDepth {
		return false
	}
	for item() {
		if !s.take(',') {
			s.depth--
			return s.take(closing)
		}
	}
	return false
}

// Skip passes over a value.
func (s *Scanner) Skip() bool {
	switch s.peek() {
	case '"':
		return s.skipString()
	case '{':
		return s.Object(func(string) bool { return s.Skip() })
	case '[':
		return s.Array(s.Skip)
	default:
		return s.word("null") || s.word("true") || s.word("false") || s.skipNumber()
	}
}

func (s *Scanner) word(word string) bool {
	found := strings.HasPrefix(s.text[s.at:], word)
	if found {
		s.at += len(word)
	}
	return found
}

func (s *Scanner) skipNumber() bool {
	s.word("-")
	if !s.word("0") && !s.digits() || s.word(".") && !s.digits() {
		return false
	}
	if s.word("e") || s.word("E") {
		_ = s.word("+") || s.word("-")
		return s.digits()
	}
	return true
}

func (s *Scanner) digits() bool {
	from := s.at
	for s.at < len(s.text) && s.text[s.at] >= '0' && s.text[s.at] <= '9' {
		s.at++
	}
	return s.at > from
}

func (s *Scanner) skipString() bool {
	for rest := s.text[s.at+1:]; ; {
		rest = rest[plainPrefix(rest):]
		switch {
		case len(rest) >= 1 && rest[0] == '"':
			s.at = len(s.text) - len(rest) + 1
			return true
		case len(rest) >= 2 && rest[0] == '\\' && strings.IndexByte(`"\/bfnrt`, rest[1]) >= 0:
			rest = rest[2:]
		case len(rest) >= 6 && rest[:2] == `\u` && strings.Trim(rest[2:6], "0123456789abcdefABCDEF") == "":
			rest = rest[6:]
		default:
			return false
		}
	}
}

// plainPrefix counts the bytes before the first quote, backslash or control character, eight at a time.
func plainPrefix(text string) (n int) {
	const each = 0x0101010101010101 // times a byte, it repeats that byte
	for ; len(text)-n >= 8; n += 8 {
		b := text[n : n+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// Subtracting sets the top bit of the first byte that is too small, or that the xor made zero.
		special := ((word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)) &^ word & (each * 0x80)
		if special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
