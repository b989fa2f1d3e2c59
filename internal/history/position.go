package history

import (
	"encoding/json"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// Position is how a conversation stood at some moment. The JSON names are in people's data directories: never change one.
type Position struct {
	Agent      string `json:"agent,omitempty"`
	SessionID  string `json:"session_id"`
	Generation int    `json:"generation"`
	// Size is that of the main copy, in bytes. The CLI may not yet have saved the end of the turn before.
	Size  int64  `json:"size"`
	Lacks *int64 `json:"lacks,omitempty"`

	Memo    json.RawMessage    `json:"memo,omitempty"`
	Context *event.ContextFill `json:"context,omitempty"`
	Todos   []event.Todo       `json:"todos,omitempty"`
}

// Position returns where a block's conversation stands. It reads none of the CLI's files.
func (h *History) Position(r db.Reader, b *blocks.Block, sessionID string) (Position, error) {
	p := Position{Agent: b.Agent, SessionID: sessionID, Memo: b.Private.Memo, Context: b.Context, Todos: b.Todos}
	m := mirror{deps: h.deps, block: b, sessionID: sessionID}
	err := m.loadFrom(r)
	if err != nil || len(m.Files) == 0 {
		return p, err
	}
	p.Generation, p.Lacks = m.Generation, m.Lacks
	p.Size, err = m.main().Size(r)
	return p, err
}
