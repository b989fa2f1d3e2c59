package history

import (
	"context"
	"path/filepath"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
)

// renew keeps a CLI from deleting, as too old, the session that it is about to
// resume. A failure is only logged: the ladder deals with what follows.
func (m *mirror) renew(ctx context.Context) {
	store, expires := m.store.(agent.Expiring)
	if !expires || !m.found || m.Files[0].Size == 0 {
		return
	}
	path, end := filepath.Join(m.root, m.Files[0].Path), m.Files[0].Size
	// A write cuts off whatever follows it, so the file must end where it last did, and with a whole line.
	last, err := m.host.ReadAt(ctx, path, end-1, 2)
	if err == nil && string(last) == "\n" {
		err = m.host.WriteAt(ctx, path, end, []byte(store.Renewal(db.Now())+"\n"))
	}
	if err != nil {
		m.deps.Log.Warn().Err(err).Str("block", m.block.ID).Msg("the session file could not be renewed")
	}
}
