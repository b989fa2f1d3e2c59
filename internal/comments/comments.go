// Package comments keeps what a person has said about the lines of a block's diff, finds
// those lines again after the file has changed, and words the comments for the agent.
package comments

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

const maxPerBlock = 1000

// Comment is a remark on a line, or on a range of lines.
type Comment struct {
	ID        string            `json:"id"`
	Path      string            `json:"path"`
	Side      workspace.Side    `json:"side" enum:"old,new"`
	Against   workspace.Against `json:"against" enum:"start,base" doc:"The diff whose old side is meant."`
	Line      int               `json:"line" doc:"Where its lines are now or, if it is outdated, where they were."`
	EndLine   int               `json:"end_line"`
	Text      string            `json:"text"`
	Quote     string            `json:"quote" doc:"Its lines, as they were when it was made."`
	Outdated  bool              `json:"outdated" doc:"Its lines have changed since."`
	Sent      bool              `json:"sent" doc:"A message carries it. Withdrawing that makes it unsent again."`
	MessageID string            `json:"message_id,omitempty"`
	CreatedAt time.Time         `json:"created_at"`

	anchor anchor
}

// carried is the condition for a comment whose message has reached the agent, or still may.
const carried = `EXISTS (SELECT 1 FROM messages m WHERE m.block_id = comments.block_id AND m.id = comments.message_id
	AND (m.state != 'done' OR m.seq > 0))`

func query(r db.Reader, condition string, args ...any) ([]Comment, error) {
	var rows []struct {
		ID, Path, Text, Message string
		Side                    workspace.Side
		Against                 workspace.Against
		Line                    int
		Anchor                  []byte
		Created                 int64
	}
	if err := r.Select(&rows, `SELECT id, path, side, against, line, anchor, text, created_at AS created,
		iif(`+carried+`, message_id, '') AS message FROM comments WHERE `+condition+` ORDER BY n`, args...); err != nil {
		return nil, fmt.Errorf("read comments: %w", err)
	}
	list := make([]Comment, len(rows))
	for i, row := range rows {
		c := Comment{
			ID: row.ID, Path: row.Path, Side: row.Side, Against: row.Against, Text: row.Text,
			Sent: row.Message != "", MessageID: row.Message, CreatedAt: time.UnixMilli(row.Created).UTC(),
		}
		db.Stored{Source: "comments.anchor", Key: row.ID, Data: row.Anchor}.Decode(r, &c.anchor)
		c.Quote = strings.Join(c.anchor.Lines, "\n")
		c.moveTo(row.Line)
		list[i] = c
	}
	return list, nil
}

// List returns a block's comments, oldest first, each at the line where it was made.
func List(r db.Reader, blockID string) ([]Comment, error) { return query(r, `block_id = ?`, blockID) }

// Unsent is List for those that no message carries.
func Unsent(r db.Reader, blockID string) ([]Comment, error) {
	return query(r, `block_id = ? AND NOT `+carried, blockID)
}

// Get returns one of a block's comments.
func Get(r db.Reader, blockID, id string) (Comment, error) {
	found, err := query(r, `block_id = ? AND id = ?`, blockID, id)
	if err != nil {
		return Comment{}, err
	}
	if len(found) == 0 {
		return Comment{}, fault.New(fault.NotFound, "not_found", "no comment %q in block %q", id, blockID)
	}
	return found[0], nil
}

// Add stores a comment that NewComment.On has made.
func Add(tx *db.Tx, blockID string, c Comment) error {
	if _, err := blocks.StateOf(tx, blockID); err != nil {
		return err
	}
	added, err := tx.Count(`INSERT INTO comments (block_id, id, path, side, against, line, anchor, text, created_at)
		SELECT ?1, ?, ?, ?, ?, ?, ?, ?, ? WHERE (SELECT count(*) FROM comments WHERE block_id = ?1) < ?`,
		blockID, c.ID, c.Path, c.Side, c.Against, c.Line, db.JSON(c.anchor), c.Text, c.CreatedAt.UnixMilli(), maxPerBlock)
	if err == nil && added == 0 {
		return fault.New(fault.Conflict, "too_many_comments", "a block can have %d comments: delete some", maxPerBlock)
	}
	return db.While("store a comment", err)
}

// Reword changes the text of a comment that has not been sent.
func Reword(tx *db.Tx, blockID, id, text string) error {
	c, err := Get(tx, blockID, id)
	if err != nil {
		return err
	}
	if c.Sent {
		return fault.New(fault.Conflict, "comment_sent", "comment %q has been sent: make a new one", id)
	}
	if err := checkText(text); err != nil {
		return err
	}
	return db.While("change a comment", tx.Do(`UPDATE comments SET text = ? WHERE id = ?`, text, id))
}

// Remove deletes a comment.
func Remove(tx *db.Tx, blockID, id string) error {
	if _, err := Get(tx, blockID, id); err != nil {
		return err
	}
	return db.While("delete a comment", tx.Do(`DELETE FROM comments WHERE id = ?`, id))
}

// MarkSent has a stored message carry some unsent comments. It fails if one is no longer as the message words it.
func MarkSent(tx *db.Tx, messageID string, list []Comment) error {
	for _, c := range list {
		marked, err := tx.Count(`UPDATE comments SET message_id = ?1 WHERE id = ? AND text = ? AND (message_id = ?1 OR NOT `+carried+`)`, messageID, c.ID, c.Text)
		if err != nil {
			return fmt.Errorf("mark a comment as sent: %w", err)
		}
		if marked == 0 {
			return fault.New(fault.Conflict, "comments_changed", "the comments changed while they were being sent: send them again")
		}
	}
	return nil
}

// OnDeleted removes the comments of a block that is going.
func OnDeleted(tx *db.Tx, f fact.Deleted) error {
	return db.While("delete a block's comments", tx.Do(`DELETE FROM comments WHERE block_id = ?`, f.BlockID))
}
