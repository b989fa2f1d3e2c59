package e2e

import (
	"net/http"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// checkEveryBlock checks, once the stories have been taken up, that nothing is stuck and no message was lost or given twice.
func (c *chaos) checkEveryBlock() {
	for _, b := range c.list("") {
		require.Equal(c.t, "idle", b.State, b.Name)
		require.Zero(c.t, b.Pending, b.Name)
		requireOneFateEach(c.t, c.s.Messages(b.ID), c.s.Events(b.ID))
		if b.Result != nil {
			require.Equal(c.t, event.StatusOK, b.Result.Status, "%s: %+v", b.Name, b.Result.Error)
		}
	}
}

// checkTheLedger adds up the same tokens three ways: by results, by blocks, and by the ledger.
func (c *chaos) checkTheLedger() {
	all := c.list("")
	for _, batch := range c.batches("") {
		all = append(all, c.list("batch_id="+batch)...)
	}
	total := c.spent
	for _, b := range all {
		var own event.Usage
		for _, result := range c.s.Events(b.ID).OfType(event.TypeResult) {
			own = own.Plus(*result.Usage)
		}
		subtree := own
		for _, child := range all {
			if child.ParentID == b.ID {
				subtree = subtree.Plus(child.Usage.Subtree)
			}
		}
		require.Equal(c.t, own, b.Usage.Own)
		require.Equal(c.t, subtree, b.Usage.Subtree)
		total = total.Plus(own)
	}
	var report struct{ Total event.Usage }
	c.s.Get("/usage").Expect(http.StatusOK).Into(&report)
	require.Equal(c.t, total, report.Total)
}

func (c *chaos) checkIntegrity() {
	database, err := db.Connect(c.t.Context(), filepath.Join(c.s.DataDir, "belay.db"), "mode=ro", 1)
	require.NoError(c.t, err)
	defer database.Close()
	var verdict string
	require.NoError(c.t, database.Get(&verdict, `PRAGMA integrity_check`))
	require.Equal(c.t, "ok", verdict)
}
