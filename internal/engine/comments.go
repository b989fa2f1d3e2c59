package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/comments"
	"github.com/belay/belay/internal/fault"
)

// SendWithComments is Send for a message that may ask to carry the block's unsent comments.
func (e *Engine) SendWithComments(ctx context.Context, id string, request NewMessage) (*blocks.Message, error) {
	if !request.Comments {
		return e.Send(id, request)
	}
	// A retry must not differ from the first try, which has taken the comments.
	if first, err := blocks.GetMessage(e.env.DB.Read, id, request.ID); err == nil {
		if comments.IsMessage(first.Text, request.Text) {
			request.Text = first.Text
		}
		return e.Send(id, request)
	} else if !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	unsent, err := e.review.UnsentComments(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(unsent) > 0 {
		request.carried = unsent
		if request.Text, err = comments.Message(unsent, request.Text); err != nil {
			return nil, err
		}
	} else if request.Text == "" && len(request.Attachments) == 0 {
		return nil, fault.Field("comments", "there are none to send, and the message has no text")
	}
	return e.Send(id, request)
}
