package blocks

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// Mode says when a message is given to an agent that is busy.
type Mode string

// The modes of a message.
const (
	ModeQueue Mode = "queue" // after the running turn
	ModeSteer Mode = "steer" // into the running turn
	ModeNow   Mode = "now"   // instead of the running turn
)

// MessageState is how far a message has come.
type MessageState string

// The states of a message.
const (
	MessageQueued  MessageState = "queued"
	MessageHeld    MessageState = "held"
	MessageRunning MessageState = "running"
	MessageDone    MessageState = "done"

	// messageScheduled is only stored. Such a message is shown as queued, with its NotBefore.
	messageScheduled MessageState = "scheduled"
)

// Message is an entry in a block's inbox.
type Message struct {
	ID          string             `json:"id"`
	State       MessageState       `json:"state" enum:"queued,held,running,done"`
	Result      *event.Result      `json:"result"`
	Text        string             `json:"text"`
	Mode        Mode               `json:"mode" enum:"queue,steer,now"`
	From        string             `json:"from,omitempty" doc:"The sender, when it is not a person."`
	Attachments []event.Attachment `json:"attachments" nullable:"false"`
	CreatedAt   time.Time          `json:"created_at"`
	NotBefore   *time.Time         `json:"not_before,omitempty" doc:"It is not given to the agent until then."`
	Seq         int64              `json:"seq,omitempty" doc:"The number of its user event, once the agent has been given it."`

	// Urgent puts it before the messages that are not.
	Urgent bool `json:"-"`
	digest string
}

type messageRow struct {
	N           int64        `db:"n"`
	BlockID     string       `db:"block_id"`
	ID          string       `db:"id"`
	Digest      string       `db:"digest"`
	State       MessageState `db:"state"`
	Mode        Mode         `db:"mode"`
	Urgent      bool         `db:"urgent"`
	Sender      string       `db:"sender"`
	Seq         int64        `db:"seq"`
	CreatedAt   int64        `db:"created_at"`
	Attachments []byte       `db:"attachments"`
	Result      []byte       `db:"result"`
	Text        string       `db:"text"`
	NotBefore   *int64       `db:"not_before"`
}

const (
	messageText    = `coalesce((SELECT text FROM message_texts WHERE message = messages.n), text)`
	selectMessages = `SELECT n, block_id, id, digest, state, mode, urgent, sender, seq, created_at, attachments, result,
		` + messageText + ` AS text, (SELECT not_before FROM message_times WHERE message = messages.n) AS not_before FROM messages `
)

func decodeMessages(r db.Reader, rows []messageRow) []*Message {
	messages := make([]*Message, len(rows))
	for i, stored := range rows {
		messages[i] = stored.decode(r)
	}
	return messages
}

func (stored messageRow) decode(r db.Reader) *Message {
	read := func(column string, data []byte, into any) bool {
		return db.Stored{Source: "messages." + column, Key: stored.BlockID + "/" + stored.ID, Data: data}.Decode(r, into)
	}
	m := &Message{
		ID: stored.ID, State: stored.State, Text: stored.Text, Mode: stored.Mode, From: stored.Sender, Seq: stored.Seq,
		CreatedAt: time.UnixMilli(stored.CreatedAt).UTC(), Urgent: stored.Urgent, digest: stored.Digest,
	}
	if stored.NotBefore != nil {
		m.NotBefore = new(time.UnixMilli(*stored.NotBefore).UTC())
	}
	if m.State == messageScheduled {
		m.State = MessageQueued
	}
	if !read("attachments", stored.Attachments, &m.Attachments) {
		m.Attachments = []event.Attachment{}
	}
	if stored.Result != nil && !read("result", stored.Result, &m.Result) {
		m.Result = new(event.Failed(event.CodeStorage, "The stored result was damaged, and has been set aside."))
	}
	return m
}

func queryMessages(r db.Reader, clauses string, args ...any) ([]*Message, error) {
	var rows []messageRow
	if err := r.Select(&rows, selectMessages+clauses, args...); err != nil {
		return nil, fmt.Errorf("read messages: %w", err)
	}
	return decodeMessages(r, rows), nil
}

func firstMessage(messages []*Message, err error) (*Message, error) {
	if len(messages) == 0 {
		return nil, err
	}
	return messages[0], err
}

// GetMessage returns one of a block's messages.
func GetMessage(r db.Reader, blockID, id string) (*Message, error) {
	m, err := firstMessage(queryMessages(r, `WHERE block_id = ? AND id = ? AND block_id NOT IN trash`, blockID, id))
	if m == nil && err == nil {
		err = fault.New(fault.NotFound, "not_found", "no message %q in block %q", id, blockID)
	}
	return m, err
}

// MessageIsDone reports whether a message has its result, or does not exist, without reading its text.
func MessageIsDone(r db.Reader, blockID, id string) (done bool, err error) {
	err = r.Get(&done, `SELECT NOT EXISTS (SELECT 1 FROM messages WHERE block_id = ? AND id = ? AND state != 'done')`, blockID, id)
	return done, db.While("read a message's state", err)
}

// NextMessage returns the queued message whose turn it is, or nil.
func NextMessage(r db.Reader, blockID string) (*Message, error) {
	return firstMessage(queryMessages(r, `WHERE block_id = ? AND state = 'queued' ORDER BY urgent DESC, n LIMIT 1`, blockID))
}

// NextMessageInMode is NextMessage among those of one mode.
func NextMessageInMode(r db.Reader, blockID string, mode Mode) (*Message, error) {
	if mode != ModeQueue {
		return firstMessage(queryMessages(r, `WHERE n = (SELECT message FROM interjections WHERE block_id = ? AND mode = ?
			ORDER BY urgent DESC, message LIMIT 1)`, blockID, mode))
	}
	return firstMessage(queryMessages(r, `WHERE block_id = ? AND state = 'queued' AND mode = ? ORDER BY urgent DESC, n LIMIT 1`, blockID, mode))
}

// RunningMessages returns the messages that the running turn is to answer, in the order given.
func RunningMessages(r db.Reader, blockID string) ([]*Message, error) {
	return queryMessages(r, `WHERE block_id = ? AND state = 'running' ORDER BY seq`, blockID)
}

// QueuedByPerson returns the queued messages that a person sent, in the order of their turns.
func QueuedByPerson(r db.Reader, blockID string) ([]*Message, error) {
	return queryMessages(r, `WHERE block_id = ? AND state = 'queued' AND sender = '' ORDER BY urgent DESC, n`, blockID)
}

// ListMessages returns a page of a block's messages, oldest first. state is a
// MessageState, "pending" for the queued and the held, or empty for all.
func ListMessages(r db.Reader, blockID, state string, page Page) ([]*Message, *string, error) {
	after, err := page.Position(0)
	if err != nil {
		return nil, nil, err
	}
	var among string // left to itself, SQLite reads the block's whole past for the sake of the order
	switch state {
	case "", string(MessageDone):
		among = `INDEXED BY messages_by_block WHERE ?1 IN ('', state)`
	case "pending":
		among = `INDEXED BY messages_by_state WHERE state IN ('queued', 'scheduled', 'held')`
	case string(MessageQueued):
		among = `INDEXED BY messages_by_state WHERE state IN ('queued', 'scheduled')`
	default:
		among = `INDEXED BY messages_by_state WHERE state = ?1`
	}
	var rows []messageRow
	if err := r.Select(&rows, selectMessages+`WHERE n IN (SELECT n FROM messages `+among+` AND block_id = ?2 AND n > ?3 ORDER BY n LIMIT ?4) ORDER BY n`,
		state, blockID, after, page.Limit+1); err != nil {
		return nil, nil, fmt.Errorf("list the messages of block %s: %w", blockID, err)
	}
	rows, next := Paginate(page, rows, func(r messageRow) int64 { return r.N })
	return decodeMessages(r, rows), next, nil
}
