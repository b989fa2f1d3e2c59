package webhooks

import (
	"cmp"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// maxWebhooks is how many there may be.
const maxWebhooks = 20

// NewWebhook asks for a webhook.
type NewWebhook struct {
	URL    string `json:"url" maxLength:"2048" doc:"http or https. It is treated as a secret, and never shown again."`
	Events []Type `json:"events,omitempty" maxItems:"20" enum:"block.needs_input,block.done,block.failed,block.interrupted,block.limited,batch.done,batch.paused" doc:"By default, all."`
	Format Format `json:"format,omitempty" enum:"json,ntfy,slack" doc:"By default, json."`
	Names  bool   `json:"names,omitempty" doc:"Whether to send the names that were made from prompts."`
}

// Webhook is a receiver of notices, without its secrets.
type Webhook struct {
	ID        string    `json:"id"`
	Host      string    `json:"host" doc:"That of its URL."`
	Events    []Type    `json:"events" nullable:"false" doc:"Empty for all."`
	Format    Format    `json:"format" enum:"json,ntfy,slack"`
	Names     bool      `json:"names"`
	CreatedAt time.Time `json:"created_at"`
}

// AddedWebhook is a webhook with the key to its signatures, which is shown only once.
type AddedWebhook struct {
	Webhook
	Secret string `json:"secret"`
}

// receiver is a webhook's row.
type receiver struct {
	ID        string `db:"id"`
	URL       string `db:"url"`
	Secret    string `db:"secret"`
	Events    []byte `db:"events"`
	Format    Format `db:"format"`
	Names     bool   `db:"names"`
	CreatedAt int64  `db:"created_at"`
	NotBefore int64  `db:"not_before"`
}

const selectReceivers = `SELECT id, url, secret, events, format, names, created_at, not_before FROM webhooks `

func (r receiver) shown(from db.Reader) Webhook {
	hook := Webhook{ID: r.ID, Events: []Type{}, Format: r.Format, Names: r.Names, CreatedAt: time.UnixMilli(r.CreatedAt).UTC()}
	db.Stored{Source: "webhooks.events", Key: r.ID, Data: r.Events}.Decode(from, &hook.Events)
	if address, err := url.Parse(r.URL); err == nil {
		hook.Host = address.Host
	}
	return hook
}

func (w Webhook) wants(kind Type) bool { return len(w.Events) == 0 || slices.Contains(w.Events, kind) }

// Add stores a webhook. It hears of what happens from now on.
func (m *Manager) Add(request NewWebhook) (AddedWebhook, error) {
	if address, err := url.Parse(request.URL); err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return AddedWebhook{}, fault.Field("url", "must be an address that begins with https:// or http://")
	}
	id, events := blocks.NewID(), append([]Type{}, request.Events...)
	var added receiver
	err := m.config.DB.Write(func(tx *db.Tx) (err error) {
		stored, err := tx.Count(`INSERT INTO webhooks (id, url, secret, events, format, names, created_at)
			SELECT ?, ?, ?, ?, ?, ?, ? WHERE (SELECT count(*) FROM webhooks) < ?`,
			id, request.URL, newSecret(), db.JSON(events), cmp.Or(request.Format, FormatJSON), request.Names, db.Now().UnixMilli(), maxWebhooks)
		if err != nil {
			return db.While("store a webhook", err)
		}
		if stored == 0 {
			return fault.New(fault.Conflict, "too_many_webhooks", "there are %d webhooks already: remove one first", maxWebhooks)
		}
		added, err = find(tx, id)
		tx.OnCommit(func() { m.startSender(added) })
		return err
	})
	if err != nil {
		return AddedWebhook{}, err
	}
	return AddedWebhook{Webhook: added.shown(m.config.DB.Read), Secret: added.Secret}, nil
}

// newSecret has the form that Standard Webhooks gives a key.
func newSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// List returns the webhooks, oldest first.
func (m *Manager) List() ([]Webhook, error) {
	stored, err := m.all()
	list := make([]Webhook, len(stored))
	for i, r := range stored {
		list[i] = r.shown(m.config.DB.Read)
	}
	return list, err
}

func (m *Manager) all() (stored []receiver, err error) {
	err = m.config.DB.Read.Select(&stored, selectReceivers+`ORDER BY n`)
	return stored, db.While("list the webhooks", err)
}

func find(from db.Reader, id string) (r receiver, err error) {
	err = from.Get(&r, selectReceivers+`WHERE id = ?`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return r, fault.New(fault.NotFound, "not_found", "no webhook %q", id)
	}
	return r, db.While("read a webhook", err)
}

// Remove deletes a webhook, with whatever it has yet to be sent.
func (m *Manager) Remove(id string) error {
	err := m.config.DB.Write(func(tx *db.Tx) error {
		if _, err := find(tx, id); err != nil {
			return err
		}
		tx.OnCommit(func() { m.stopSender(id) })
		return errors.Join(tx.Do(`DELETE FROM webhooks WHERE id = ?`, id), forget(tx, `webhook_id = ?`, id))
	})
	return db.While("remove a webhook", err)
}
