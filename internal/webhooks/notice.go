package webhooks

import (
	"path/filepath"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
)

// Type says what a notice is of.
type Type string

// The types of notice.
const (
	BlockNeedsInput  Type = "block.needs_input"
	BlockDone        Type = "block.done"
	BlockFailed      Type = "block.failed"
	BlockInterrupted Type = "block.interrupted"
	BlockLimited     Type = "block.limited"
	BatchDone        Type = "batch.done"
	BatchPaused      Type = "batch.paused"
	WebhookTest      Type = "webhook.test"
)

// Notice is what a webhook is told. It holds nothing that an agent wrote, not even an error's message.
type Notice struct {
	Type      Type      `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Subject   `json:"data"`
}

// Subject is the block or batch that a notice is about.
type Subject struct {
	BlockID    string         `json:"block_id,omitempty" doc:"In a tree, its top."`
	SubagentID string         `json:"subagent_id,omitempty" doc:"The one that asks, unless the top does."`
	BatchID    string         `json:"batch_id,omitempty"`
	Name       string         `json:"name" doc:"Empty if it was made from a prompt, and the webhook is not to have those."`
	Agent      string         `json:"agent,omitempty"`
	Project    string         `json:"project,omitempty" doc:"The last part of its path."`
	Code       string         `json:"code,omitempty" doc:"That of the error, or of the reason for a pause; or a request's kind."`
	Until      *time.Time     `json:"until,omitempty" doc:"When a limit ends."`
	Limited    blocks.Limited `json:"limited,omitempty" enum:"waiting,held,gave_up" doc:"Of a session that a usage limit has stopped: whether it goes on by itself."`
	Counts     map[string]int `json:"counts,omitempty" doc:"A batch's items, by status."`
	URL        string         `json:"url,omitempty" doc:"Where a person sees it, with --public-url."`

	nameIsPrompt bool
}

func blockNotice(kind Type, b *blocks.Block) Notice {
	return Notice{Type: kind, Timestamp: db.Now(), Data: Subject{
		BlockID: b.ID, Name: b.Name, nameIsPrompt: !b.Private.NameGiven, Agent: b.Agent, Project: filepath.Base(b.Project),
	}}
}

func batchNotice(kind Type, b fact.Batch) Notice {
	return Notice{Type: kind, Timestamp: db.Now(), Data: Subject{BatchID: b.BatchID, Name: b.Name, Counts: b.Counts}}
}

// link returns where the UI shows a subject, or "" if there is no public URL.
func (m *Manager) link(s Subject) string {
	page := "notifications"
	switch {
	case m.config.PublicURL == "":
		return ""
	case s.SubagentID != "":
		page = "b/" + s.SubagentID
	case s.BlockID != "":
		page = "b/" + s.BlockID
	case s.BatchID != "":
		page = "batches/" + s.BatchID
	}
	return m.config.PublicURL + "/#/" + page
}

// notify puts a notice in the outbox of every webhook that wants it.
func (m *Manager) notify(tx *db.Tx, notice Notice) error {
	var receivers []receiver
	if err := tx.Select(&receivers, selectReceivers); err != nil {
		return db.While("list the webhooks", err)
	}
	id := newDeliveryID()
	notice.Data.URL = m.link(notice.Data)
	for _, r := range receivers {
		if !r.shown(tx).wants(notice.Type) {
			continue
		}
		told := notice
		if told.Data.nameIsPrompt && !r.Names {
			told.Data.Name = ""
		}
		if err := insert(tx, r.ID, delivery{ID: id, Notice: told, State: Pending}); err != nil {
			return err
		}
		tx.OnCommit(func() { m.wakeSender(r.ID) })
	}
	return nil
}
