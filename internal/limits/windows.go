package limits

import (
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// An account keeps the maxWindows that were last reported, with names of up to maxWindowName bytes.
const (
	maxWindows    = 16
	maxWindowName = 100
)

// Account is a profile on one machine, with its windows.
type Account struct {
	Agent  string        `json:"agent"`
	Worker string        `json:"worker" doc:"Empty for the server's own machine."`
	Limits []event.Meter `json:"limits" nullable:"false"`
}

// Report stores what a block's CLI has said of its account's windows. Those that it leaves out stay as they were.
func Report(tx *db.Tx, blockID string, windows []event.Window, at time.Time) error {
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	worker, agent := b.Worker, b.Agent
	for _, w := range windows[:min(len(windows), maxWindows)] {
		var resets *int64
		if w.ResetsAt != nil {
			resets = new(w.ResetsAt.UnixMilli())
		}
		if err := tx.Do(`INSERT OR REPLACE INTO limit_windows (worker, agent, name, used, resets_at, reported_at) VALUES (?, ?, ?, ?, ?, ?)`,
			worker, agent, event.Clip(w.Name, maxWindowName), w.Used, resets, at.UnixMilli()); err != nil {
			return fmt.Errorf("store a window of %s: %w", agent, err)
		}
	}
	return db.While("drop the oldest windows", tx.Do(`DELETE FROM limit_windows WHERE worker = ?1 AND agent = ?2 AND name NOT IN (
		SELECT name FROM limit_windows WHERE worker = ?1 AND agent = ?2 ORDER BY reported_at DESC LIMIT ?3)`, worker, agent, maxWindows))
}

// Accounts returns those of which a CLI has reported any window.
func Accounts(r db.Reader) ([]Account, error) {
	var rows []struct {
		Worker     string  `db:"worker"`
		Agent      string  `db:"agent"`
		Name       string  `db:"name"`
		Used       float64 `db:"used"`
		ResetsAt   *int64  `db:"resets_at"`
		ReportedAt int64   `db:"reported_at"`
	}
	if err := r.Select(&rows, `SELECT * FROM limit_windows ORDER BY worker, agent, name`); err != nil {
		return nil, fmt.Errorf("read the accounts' windows: %w", err)
	}
	accounts := []Account{}
	for i, row := range rows {
		if i == 0 || row.Worker != rows[i-1].Worker || row.Agent != rows[i-1].Agent {
			accounts = append(accounts, Account{Agent: row.Agent, Worker: row.Worker})
		}
		meter := event.Meter{Window: event.Window{Name: row.Name, Used: row.Used}, ReportedAt: time.UnixMilli(row.ReportedAt).UTC()}
		if row.ResetsAt != nil {
			meter.ResetsAt = new(time.UnixMilli(*row.ResetsAt).UTC())
		}
		last := &accounts[len(accounts)-1]
		last.Limits = append(last.Limits, meter)
	}
	return accounts, nil
}
