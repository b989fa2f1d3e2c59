package batchfile

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// decode returns a file as UTF-8 with \n line endings. Legacy code pages cannot
// be told apart, so they are refused: a wrong guess would garble prompts unseen.
func decode(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0")) {
		return "", refuse("this is a workbook or an archive: save the sheet as \"CSV UTF-8\"")
	}
	text := string(data)
	if wide := wideEncoding(data); wide != nil {
		var err error
		if text, err = wide.NewDecoder().String(text); err != nil || len(data)%2 != 0 {
			return "", atLine(1+strings.Count(text, "\n"), "the file is cut off in the middle of a character")
		}
	}
	// Files that were joined have a mark at the start of each part.
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	text = strings.TrimRight(text, "\x1A") // the end-of-file mark of DOS tools

	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", atLine(number, "the text is not UTF-8 or UTF-16: save the file as UTF-8 (\"CSV UTF-8\" in a spreadsheet)")
		} else if strings.Contains(line, "\x00") {
			return "", atLine(number, "there is a NUL byte, so this is not a text file, or it mixes encodings")
		}
	}
	return text, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their mark or, without one, by
// the zero byte beside an ASCII first character.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\xFF\xFE\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xFE\xFF"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xFF\xFE") || data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xFE\xFF") || data[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
