package history

import (
	"github.com/belay/belay/blocks"
)

// Position is how much of a conversation the mirror held at some moment.
type Position struct {
	SessionID  string `json:"session_id"`
	Generation int    `json:"generation"`
	// Size is that of the main copy, in bytes.
	Size int64 `json:"size"`
}

// Position returns where the mirror of a block's conversation stands. It reads none of the CLI's files.
func (h *History) Position(b *blocks.Block, sessionID string) (Position, error) {
	m := mirror{deps: h.deps, block: b, sessionID: sessionID}
	if err := m.load(); err != nil || len(m.Files) == 0 {
		return Position{SessionID: sessionID}, err
	}
	size, err := m.main().Size(h.deps.DB.Read)
	return Position{SessionID: sessionID, Generation: m.Generation, Size: size}, err
}
