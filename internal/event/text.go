package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Text is a string kept as its JSON literal, so that an agent's words pass
// from its output to the log without being decoded and encoded again.
type Text struct{ literal string }

// TextOf returns s as a Text. Bytes that are not UTF-8 become U+FFFD.
func TextOf(s string) Text {
	return Text{string(JSON(s))}
}

// TextFromJSON wraps a string literal, quotes included, taken from a document
// that is known to be valid JSON. Any other JSON value gives the empty text.
func TextFromJSON(literal string) Text {
	if !strings.HasPrefix(literal, `"`) {
		return TextOf("")
	}
	if !utf8.ValidString(literal) {
		literal = strings.ToValidUTF8(literal, "\uFFFD")
	}
	return Text{literal}
}

// Literal returns the text as JSON.
func (t Text) Literal() string {
	if t.literal == "" {
		return `""`
	}
	return t.literal
}

// String decodes the text.
func (t Text) String() string {
	literal := t.Literal()
	if !strings.Contains(literal, `\`) {
		return literal[1 : len(literal)-1]
	}
	var s string
	_ = json.Unmarshal([]byte(literal), &s) // a Text is always a valid literal
	return s
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) { return []byte(t.Literal()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(literal []byte) error {
	*t = TextFromJSON(string(literal))
	return nil
}

// Encode encodes plain data on one line, leaving <, > and & as they are.
func Encode(value any) (json.RawMessage, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// JSON is Encode for a value that is only sent or compared: one that cannot be
// encoded gives null. What is stored goes through Encode, or db.JSON.
func JSON(value any) json.RawMessage {
	data, err := Encode(value)
	if err != nil {
		return json.RawMessage("null")
	}
	return data
}

// Clip returns at most the first limit bytes of s, ending on a whole character.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

var terminalCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\([A-Z\d])`)

// WithoutColours drops the codes that would colour a terminal, or move its cursor.
func WithoutColours(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text // and no copy
	}
	return terminalCode.ReplaceAllString(text, "")
}

// Headline returns the beginning of a text on one line, in at most limit bytes. It shares no memory with the text.
func Headline(text string, limit int) string {
	return strings.Clone(Clip(strings.Join(strings.Fields(Clip(text, 1024)), " "), limit))
}

// Title returns a name for a block, from the first line of a prompt.
func Title(prompt string) string {
	const most = 60
	line, _, _ := strings.Cut(strings.TrimSpace(Clip(prompt, 1024)), "\n")
	line = strings.Join(strings.Fields(line), " ")
	if len(line) > most {
		return strings.TrimSpace(Clip(line, most)) + "…"
	}
	return line
}
