package filestore

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// SQLite's own tokenizers cannot split scripts that have no spaces, so the
// index is given words that are already split and folded. A query goes through
// the same code, and so can hold nothing but words.

const (
	// maxWord is how many bytes of a word count, which keeps hashes and base64 from filling the index.
	maxWord = 64
	// maxQueryWords bounds the work of one query.
	maxQueryWords = 64
	// A text is indexed in parts of about maxPart bytes, which overlap.
	maxPart, partOverlap = 512 << 10, 8 << 10
)

// words yields the folded words of a text in NFC, with their offsets. A word is only valid until the next.
func words(text string) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		word, start := make([]byte, 0, 2*maxWord), 0
		end := func() bool {
			ok := len(word) == 0 || yield(start, word)
			word = word[:0]
			return ok
		}
		for i, r := range text {
			kind := kindOf(r)
			if kind != partOfWord && !end() {
				return
			}
			if len(word) == 0 {
				start = i
			}
			if kind != separator && len(word) < maxWord {
				word = appendFolded(word, r)
			}
			if kind == wholeWord && !end() {
				return
			}
		}
		end()
	}
}

type runeKind int

const (
	separator runeKind = iota
	partOfWord
	wholeWord // in a script without spaces, where a word is found as a phrase of characters
)

func kindOf(r rune) runeKind {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return partOfWord
	case r < utf8.RuneSelf, unicode.Is(unicode.Variation_Selector, r):
		return separator
	case r == 'ー', r >= 0x1F000 && unicode.IsSymbol(r),
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return wholeWord
	case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
		return partOfWord
	default:
		return separator
	}
}

// appendFolded appends a character without its case, accents or width.
func appendFolded(word []byte, r rune) []byte {
	if r < utf8.RuneSelf {
		return append(word, byte(unicode.ToLower(r)))
	}
	for _, part := range norm.NFKD.String(string(r)) {
		switch part = unicode.ToLower(part); {
		case 0x300 <= part && part <= 0x36F, part < utf8.RuneSelf && kindOf(part) == separator:
		case plainLetters(part) != "":
			word = append(word, plainLetters(part)...)
		default:
			word = utf8.AppendRune(word, part)
		}
	}
	return word
}

// plainLetters spells the letters that Unicode does not take apart.
func plainLetters(r rune) string {
	switch r {
	case 'ß':
		return "ss"
	case 'æ':
		return "ae"
	case 'œ':
		return "oe"
	case 'ø':
		return "o"
	case 'ł':
		return "l"
	case 'đ':
		return "d"
	case 'ı':
		return "i"
	case 'ς':
		return "σ"
	default:
		return ""
	}
}

// parts yields the words of a text, with spaces between them, in numbered pieces: FTS needs
// many times a document's size in memory. Each begins with the end of the last, so that no phrase is cut.
func parts(text string) iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		var n int64
		part := make([]byte, 0, min(len(text)+1, maxPart))
		for _, word := range words(norm.NFC.String(text)) {
			if len(part) >= maxPart {
				if !yield(n, string(part)) || n+1 == 1<<partBits {
					return
				}
				end := part[len(part)-partOverlap:]
				n, part = n+1, append(part[:0], end[bytes.IndexByte(end, ' ')+1:]...)
			}
			part = append(append(part, word...), ' ')
		}
		if len(part) > 0 {
			yield(n, string(part))
		}
	}
}

// phrase is words that must follow each other. The last may be a prefix.
type phrase struct {
	words  []string
	prefix bool
}

// parseQuery reads phrases, which are quoted or have no space in them. Any text is a query.
func parseQuery(query string) []phrase {
	var phrases []phrase
	room := maxQueryWords
	add := func(text string, prefix bool) {
		p := phrase{prefix: prefix || strings.HasSuffix(text, "*")}
		for _, word := range words(norm.NFC.String(text)) {
			p.words = append(p.words, string(word))
		}
		if p.words = p.words[:min(len(p.words), room)]; len(p.words) > 0 {
			phrases, room = append(phrases, p), room-len(p.words)
		}
	}
	parts := strings.Split(strings.NewReplacer("“", `"`, "”", `"`).Replace(query), `"`)
	for i, part := range parts {
		if i%2 == 1 && i+1 < len(parts) {
			add(part, strings.HasPrefix(parts[i+1], "*"))
			continue
		}
		for field := range strings.FieldsSeq(part) {
			add(field, false)
		}
	}
	return phrases
}

// matchExpression returns the FTS query for events that hold every phrase.
func matchExpression(phrases []phrase) string {
	quoted := make([]string, len(phrases))
	for i, p := range phrases {
		quoted[i] = `"` + strings.Join(p.words, " ")
		if p.prefix {
			quoted[i] += "*"
		}
		quoted[i] += `"`
	}
	return strings.Join(quoted, " ")
}

// find returns the offset of the phrase in a text, or -1.
func (p phrase) find(text string) int {
	var recent []string
	var offsets []int
	last := len(p.words) - 1
	for offset, word := range words(text) {
		recent, offsets = append(recent, string(word)), append(offsets, offset)
		if len(recent) <= last {
			continue
		}
		ends := recent[last] == p.words[last] || p.prefix && strings.HasPrefix(recent[last], p.words[last])
		if ends && slices.Equal(recent[:last], p.words[:last]) {
			return offsets[0]
		}
		recent, offsets = slices.Delete(recent, 0, 1), slices.Delete(offsets, 0, 1)
	}
	return -1
}
