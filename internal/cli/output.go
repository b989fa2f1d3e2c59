package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"

	"github.com/belay/belay/internal/event"
)

// Format is the flag of a command that prints data.
type Format struct {
	JSON bool `help:"Print JSON."`
}

// inert spells out the characters by which text could steer a terminal. It
// spells them as JSON does, so valid JSON stays valid and means the same.
func inert(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) && r > '\u200F' {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// emit copies data to stdout: exactly to a pipe or a file, and made inert to a terminal.
func emit(data io.Reader) error {
	if !isTerminal(os.Stdout) {
		_, err := io.Copy(os.Stdout, data)
		return err
	}
	for lines := bufio.NewReader(data); ; {
		line, readErr := lines.ReadString('\n')
		if _, err := os.Stdout.WriteString(inert(line)); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}

func emitLine(text string) error {
	return emit(strings.NewReader(strings.TrimSuffix(text, "\n") + "\n"))
}

func emitJSON(value any) error { return emitLine(string(event.JSON(value))) }

func emitTable(rows [][]string) error { return writeTable(os.Stdout, rows) }

// writeTable prints rows in columns, each cell on one line.
func writeTable(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = oneLine(cell, 160)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// note tells the person something, on stderr.
func note(format string, args ...any) { fmt.Fprintln(os.Stderr, inert(fmt.Sprintf(format, args...))) }

func oneLine(text string, limit int) string {
	if text = strings.Join(strings.Fields(text), " "); len(text) > limit {
		text = event.Clip(text, limit) + "…"
	}
	return inert(text)
}

func dollars(used event.Usage) string {
	switch {
	case used.CostUSD == nil:
		return "-"
	case used.Cost() < 1:
		return fmt.Sprintf("$%.4f", used.Cost())
	default:
		return fmt.Sprintf("$%.2f", used.Cost())
	}
}
