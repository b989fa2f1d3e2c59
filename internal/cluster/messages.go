package cluster

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/cluster/wire"
)

// How much output is asked for ahead of the reader.
const (
	prefetchMessages = 128
	prefetchBytes    = 4 << 20
)

// messages is a process's output over one link: each message once and in order, whether it came direct or from the stream.
type messages struct {
	link *link
	id   string
	last uint64 // the number of the last that was returned

	subscription *nats.Subscription
	direct       chan *nats.Msg
	early        wire.Numbered // came direct, and may have to wait for some from the stream
	streamed     chan wire.Numbered
	failed       chan error
}

// listen starts taking the messages that come direct, and so must precede the request for them.
func listen(l *link, id string, after uint64) (m *messages, err error) {
	m = &messages{
		link: l, id: id, last: after,
		direct: make(chan *nats.Msg, 2*wire.MaxDirect), streamed: make(chan wire.Numbered), failed: make(chan error, 1),
	}
	m.subscription, err = l.conn.ChanSubscribe(wire.DirectSubject(id), m.direct)
	return m, err
}

func (m *messages) close() { _ = m.subscription.Unsubscribe() } // it fails only if the link has gone

// consume starts reading the stream, until ctx ends.
func (m *messages) consume(ctx context.Context) error {
	consumer, err := m.link.streams.OrderedConsumer(ctx, wire.Stream(m.id), jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: m.last + 1, MaxResetAttempts: 1,
	})
	if err != nil {
		return err
	}
	stream, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(prefetchMessages, prefetchBytes))
	if err != nil {
		return err
	}
	go func() {
		defer stream.Stop()
		m.failed <- m.forward(ctx, stream)
	}()
	return nil
}

func (m *messages) forward(ctx context.Context, stream jetstream.MessagesContext) error {
	for {
		message, err := stream.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		metadata, err := message.Metadata()
		if err != nil {
			return err
		}
		select {
		case m.streamed <- wire.Numbered{Seq: metadata.Sequence.Stream, Message: message.Data()}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// next waits for the next message. The stream lacks only what has been acknowledged, so it never skips one that is wanted.
func (m *messages) next() (wire.Numbered, error) {
	for m.early.Seq != m.last+1 {
		direct := m.direct
		if m.early.Seq > m.last {
			direct = nil
		}
		select {
		case message := <-direct:
			var err error
			if m.early, err = wire.ParseNumbered(message.Data); err != nil {
				return wire.Numbered{}, err
			}
		case message := <-m.streamed:
			if message.Seq > m.last {
				m.last = message.Seq
				return message, nil
			}
		case err := <-m.failed:
			return wire.Numbered{}, err
		}
	}
	m.last++
	return m.early, nil
}
