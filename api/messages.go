package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// maxMessageBody leaves room for attachments.
const maxMessageBody = 32 << 20

type messageStatus struct {
	*blocks.Message
	Reason *event.Reason `json:"reason,omitempty" doc:"Why a wait ended before the message was done."`
}

type messageList struct {
	Messages   []*blocks.Message `json:"messages"`
	NextCursor *string           `json:"next_cursor"`
}

// MessagePath is embedded in the input of a route that is about one message.
type MessagePath struct {
	BlockPath
	MessageID string `path:"mid"`
}

type newMessage struct {
	BlockPath
	WaitQuery
	Body engine.NewMessage
}

type messageQuery struct {
	BlockPath
	blocks.Page
	State string `query:"state" enum:"pending,queued,held,running,done" doc:"pending is queued or held."`
}

type awaitedMessage struct {
	MessagePath
	WaitQuery
}

type answer struct {
	BlockPath
	RequestID string `path:"request_id"`
	Body      turn.Decision
}

func (s *server) messageRoutes() {
	handle(s, route{
		id: "sendMessage", method: http.MethodPost, path: "/blocks/{id}/messages", summary: "Send a message",
		status: http.StatusAccepted, maxBody: maxMessageBody, responses: alsoReplies[messageStatus](s, "200", "Waited for, and done"),
	}, func(ctx context.Context, in *newMessage) (*waited[messageStatus], error) {
		m, err := s.Engine.SendWithComments(ctx, in.ID, in.Body)
		if err != nil {
			return nil, err
		}
		in.Body = engine.NewMessage{} // or a wait would keep it
		return s.awaitMessage(ctx, in.ID, m, in.WaitQuery, http.StatusAccepted)
	})

	handle(s, route{id: "listMessages", method: http.MethodGet, path: "/blocks/{id}/messages", summary: "List a block's messages, oldest first"},
		func(_ context.Context, in *messageQuery) (*reply[messageList], error) {
			if _, err := s.Engine.Block(in.ID); err != nil {
				return nil, err
			}
			list, next, err := blocks.ListMessages(s.DB.Read, in.ID, in.State, in.Page)
			return replyWith(messageList{list, next}, err)
		})

	handle(s, route{
		id: "getMessage", method: http.MethodGet, path: "/blocks/{id}/messages/{mid}", summary: "Get a message, or wait for its result",
		responses: alsoReplies[messageStatus](s, "202", unfinished),
	}, func(ctx context.Context, in *awaitedMessage) (*waited[messageStatus], error) {
		m, err := blocks.GetMessage(s.DB.Read, in.ID, in.MessageID)
		if err != nil {
			return nil, err
		}
		return s.awaitMessage(ctx, in.ID, m, in.WaitQuery, http.StatusOK)
	})

	handle(s, route{id: "withdrawMessage", method: http.MethodDelete, path: "/blocks/{id}/messages/{mid}", summary: "Withdraw a message that has not started"},
		func(ctx context.Context, in *MessagePath) (*struct{}, error) {
			return nil, s.Engine.Withdraw(ctx, in.ID, in.MessageID)
		})

	handle(s, route{id: "answerRequest", method: http.MethodPost, path: "/blocks/{id}/requests/{request_id}", summary: "Answer a request"},
		func(ctx context.Context, in *answer) (*blockReply, error) {
			return replyWith(s.Engine.Answer(ctx, in.ID, in.RequestID, in.Body))
		})

	resumed := alsoReplies[blocks.Block](s, "200", "No turn was cut: the block. Or, waited for and done: the message")
	resumed["202"] = content("The message that continues the cut turn", jsonType, schemaOf[messageStatus](s))
	handle(s, route{
		id: "resumeBlock", method: http.MethodPost, path: "/blocks/{id}/resume", responses: resumed,
		summary: "Continue a cut turn, and then the held messages; clear the banner",
	}, s.resume)
}

func (s *server) resume(ctx context.Context, in *awaitedBlock) (*waited[any], error) {
	m, err := s.Engine.Resume(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	if m == nil {
		out, err := s.awaitBlock(ctx, in.ID, in.WaitQuery, http.StatusOK)
		return &waited[any]{out.Status, out.Body}, err
	}
	out, err := s.awaitMessage(ctx, in.ID, m, in.WaitQuery, http.StatusAccepted)
	return &waited[any]{out.Status, out.Body}, err
}
