package history

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/proc"
)

// isOldFormat reports whether a main file is from before its CLI kept conversations as lines.
func (s site) isOldFormat(file proc.FileInfo) bool {
	store, converts := s.store.(agent.Converting)
	return converts && store.LinesPath(file) != file.Path
}

// convert begins the mirror of an adopted session from a file in an old format. That file
// is read only this once, and never changed: the CLI is given the lines before its next turn.
func (m *mirror) convert(ctx context.Context, file proc.FileInfo) error {
	store, converts := m.store.(agent.Converting)
	if !converts || len(m.Files) > 0 || !m.Foreign {
		return nil
	}
	// Until the copy is whole, the state that is stored is the one without it.
	before := *m
	if err := before.commit(m.dropCopies); err != nil {
		return err
	}
	main, err := m.entry(true, proc.FileInfo{Path: store.LinesPath(file)})
	if err != nil {
		return err
	}
	out := inCommits(before.commit, m.copyOf(main))
	for text, err := range store.Convert(m.read(ctx, file.Path)) {
		if err == nil {
			_, err = out.WriteString(text + "\n")
		}
		if err != nil {
			m.Files = nil
			return fmt.Errorf("convert %s: %w", file.Path, err)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	m.Unplaced = true
	return m.save()
}
