package history

import (
	"strings"

	"github.com/belay/belay/internal/agent/wire"
)

// What a CLI saves of a prompt has more than was typed: perhaps a record before it,
// a list of attached files, and the invisible marks that keep it from being a command.

// beginsWithRecord reports whether a saved prompt, or a title made of one, came with a record.
func beginsWithRecord(saved string) bool {
	words, _ := wire.CutPaths(saved)
	return strings.HasPrefix(words, strings.TrimSpace(recordOpen))
}

// ownWords returns a saved prompt without its record, and apart from its list of files.
func ownWords(saved string) (words, files string) {
	words, files = wire.CutPaths(saved)
	if strings.HasPrefix(words, recordOpen) {
		if _, prompt, found := strings.Cut(words, strings.TrimSpace(recordClose)); found {
			words = strings.TrimLeft(prompt, "\n")
		}
	}
	return words, files
}

// isPrompt reports whether what a CLI saved is a prompt that it was sent. It
// may have joined it to others, or added the files that it names.
func isPrompt(saved, sent string) bool {
	saved, sent = forComparison(saved), forComparison(sent)
	if sent == "" {
		return saved == ""
	}
	return strings.Contains("\n"+saved+"\n", "\n"+sent+"\n")
}

func forComparison(prompt string) string {
	words, _ := ownWords(prompt)
	return strings.TrimSpace(strings.ReplaceAll(words, wire.WordJoiner, ""))
}
