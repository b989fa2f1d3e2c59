package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/comments"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/turn"
)

// maxSchedule is how far ahead a message can be scheduled.
const maxSchedule = 366 * 24 * time.Hour

const maxFileName, maxMediaType = 255, 255

// NewMessage is a person's message to a session.
type NewMessage struct {
	ID          string          `json:"id,omitempty" maxLength:"256" doc:"The client's own, which makes a retry safe."`
	Text        string          `json:"text" required:"false"`
	Mode        blocks.Mode     `json:"mode,omitempty" enum:"queue,steer,now"`
	Attachments []NewAttachment `json:"attachments,omitempty" maxItems:"20"`
	NotBefore   *time.Time      `json:"not_before,omitempty" doc:"It is not given to the agent until then, and holds no slot meanwhile. At most a year ahead."`
	Comments    bool            `json:"comments,omitempty" doc:"It carries the block's unsent comments, and then needs no text."`

	carried []comments.Comment
}

// NewAttachment is a file to go with a message.
type NewAttachment struct {
	Name      string `json:"name" required:"false" doc:"Up to 255 characters."`
	MediaType string `json:"media_type,omitempty" doc:"Up to 255 characters, and only for show: the agent is told the type that the bytes have."`
	Data      []byte `json:"data" doc:"In base64."`
}

func (f NewAttachment) check(field string, a agent.Agent) (event.Attachment, error) {
	parts := strings.FieldsFunc(f.Name, func(r rune) bool { return r == '/' || r == '\\' })
	switch {
	case utf8.RuneCountInString(f.Name) > maxFileName:
		return event.Attachment{}, fault.Field(field+".name", "the name that begins %q is longer than %d characters", event.Clip(f.Name, 60), maxFileName)
	case len(f.Data) == 0:
		return event.Attachment{}, fault.Field(field+".data", "the file %q is empty", f.Name)
	case len(f.MediaType) > maxMediaType:
		return event.Attachment{}, fault.Field(field+".media_type", "that of %q is longer than %d characters", f.Name, maxMediaType)
	case slices.Contains(parts, "..") || strings.ContainsFunc(f.Name, unicode.IsControl):
		return event.Attachment{}, fault.Field(field+".name", "%q has a control character, or leads out of its folder", f.Name)
	case turn.IsImage(f.Data) && !a.Capabilities().Images:
		return event.Attachment{}, fault.New(fault.Invalid, event.CodeUnsupported, "attachments: %s takes no images", a.Name)
	}
	return event.Attachment{Name: f.Name, MediaType: cmp.Or(f.MediaType, http.DetectContentType(f.Data)), Data: f.Data}, nil
}

// Send stores a message for a session's agent.
func (e *Engine) Send(id string, request NewMessage) (message *blocks.Message, err error) {
	b, err := e.session(id, "take messages")
	if err != nil {
		return nil, err
	}
	a, err := e.catalog.Get(b.Agent)
	if err != nil {
		return nil, err
	}
	draft, err := request.check(a)
	if err != nil {
		return nil, err
	}
	err = e.env.DB.Write(func(tx *db.Tx) error {
		_, err := e.env.Blocks.UpdateInbox(tx, id, func(b *blocks.Block, inbox blocks.Inbox) (err error) {
			if message, err = inbox.Post(draft); err == nil && message.State == blocks.MessageQueued {
				b.Archived = false // what works is not hidden
				if b.Name == "" {
					b.Name = event.Title(draft.Text)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
		return comments.MarkSent(tx, message.ID, request.carried)
	})
	return message, err
}

func (m NewMessage) check(a agent.Agent) (blocks.Message, error) {
	draft, can := blocks.Message{ID: m.ID, Text: m.Text, Mode: m.Mode, NotBefore: m.NotBefore}, a.Capabilities()
	switch {
	case strings.TrimSpace(m.Text) == "" && len(m.Attachments) == 0:
		return draft, fault.Field("text", "a message needs some text, or an attachment")
	case m.NotBefore != nil && time.Until(*m.NotBefore) > maxSchedule:
		return draft, fault.Field("not_before", "it is more than a year ahead")
	case m.NotBefore != nil && m.NotBefore.Unix() < 0:
		return draft, fault.Field("not_before", "it is before 1970")
	case m.Mode == blocks.ModeSteer && !can.Steer:
		return draft, fault.New(fault.Invalid, event.CodeUnsupported, "mode: %s cannot be steered; use queue, or now", a.Name)
	}
	for i, file := range m.Attachments {
		attachment, err := file.check(fmt.Sprintf("attachments[%d]", i), a)
		if err != nil {
			return draft, err
		}
		draft.Attachments = append(draft.Attachments, attachment)
	}
	return draft, nil
}

// Withdraw cancels a message that has not started.
func (e *Engine) Withdraw(ctx context.Context, id, messageID string) error {
	if _, err := e.session(id, "withdraw a message"); err != nil {
		return err
	}
	return e.sessions.Withdraw(ctx, id, messageID)
}

// Answer resolves a request, and returns the block once the answer is stored.
func (e *Engine) Answer(ctx context.Context, id, requestID string, decision turn.Decision) (*blocks.Block, error) {
	if _, err := e.session(id, "be answered"); err != nil {
		return nil, err
	}
	var err error
	if setup.IsRequest(requestID) {
		err = e.env.Setup.Answer(id, requestID, decision.Decision)
	} else {
		err = e.sessions.Answer(ctx, id, requestID, decision)
	}
	if err != nil {
		return nil, err
	}
	return e.Block(id)
}
