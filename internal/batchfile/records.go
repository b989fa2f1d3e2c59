package batchfile

import "strings"

// records splits CSV text. It differs from encoding/csv in taking a quote
// inside an unquoted cell as text while still refusing one that is never
// closed: LazyQuotes would swallow the rows after it without a word.
type records struct {
	rest      string
	separator string // empty where a line is one cell
	line      int    // of the start of rest
}

func (r *records) next() (cells []string, err error) {
	for {
		cell, err := r.cell()
		if err != nil {
			return nil, err
		}
		cells = append(cells, cell)
		if r.rest == "" {
			return cells, nil
		}
		end := r.rest[0]
		if r.rest = r.rest[1:]; end == '\n' {
			r.line++
			return cells, nil
		}
	}
}

// cell reads up to a separator or the end of the line, and trims what is not in quotes.
func (r *records) cell() (string, error) {
	if quoted, ok := strings.CutPrefix(strings.TrimLeft(r.rest, " "), `"`); ok {
		return r.quotedCell(quoted)
	}
	return r.plainText(), nil
}

func (r *records) plainText() string {
	end := strings.IndexAny(r.rest, r.separator+"\n")
	if end < 0 {
		end = len(r.rest)
	}
	text := r.rest[:end]
	r.rest = r.rest[end:]
	return strings.TrimSpace(text)
}

func (r *records) quotedCell(text string) (string, error) {
	end := 0
	for {
		quote := strings.IndexByte(text[end:], '"')
		if quote < 0 {
			return "", atLine(r.line, "a quote is opened and never closed")
		}
		if end += quote; !strings.HasPrefix(text[end:], `""`) {
			break
		}
		end += 2
	}
	r.rest = text[end+1:]
	if extra := r.plainText(); extra != "" {
		return "", atLine(r.line, `%.20q follows a quoted cell: close each quote, and write one inside a cell as ""`, extra)
	}
	r.line += strings.Count(text[:end], "\n")
	return strings.ReplaceAll(text[:end], `""`, `"`), nil
}
