package worker

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/cluster/wire"
)

// brokerTimeout is how long the broker may take over anything, on a machine that is busy with builds.
const brokerTimeout = 2 * time.Minute

// broker is the embedded NATS server, which listens on no port, and the worker's own client of it.
type broker struct {
	server  *server.Server
	log     *brokerLog
	conn    *nats.Conn
	streams jetstream.JetStream

	stopAnswering context.CancelFunc
	answering     sync.WaitGroup
}

func startBroker(dataDir string, log zerolog.Logger) (*broker, error) {
	embedded, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: dataDir,
		JetStreamMaxStore: math.MaxInt64, // the default follows the free space at the start; agents have their own cap
		MaxPayload:        wire.MaxMessage, MaxPending: 4 * wire.MaxMessage, WriteDeadline: brokerTimeout,
		MaxPingsOut: math.MaxInt32, // wire.Watch decides when a link is dead
	})
	if err != nil {
		return nil, err
	}
	b := &broker{server: embedded, log: &brokerLog{log: log}, stopAnswering: func() {}}
	embedded.SetLogger(b.log, false, false)
	embedded.Start()
	if !embedded.JetStreamEnabled() || !embedded.ReadyForConnections(brokerTimeout) {
		err = errors.New("JetStream did not start in " + dataDir)
	}
	if err == nil {
		b.conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.Timeout(brokerTimeout))
	}
	if err == nil {
		b.streams, err = jetstream.New(b.conn, jetstream.WithDefaultTimeout(brokerTimeout), jetstream.WithPublishAsyncTimeout(brokerTimeout))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// serve answers requests, each on a goroutine of its own, until the broker is closed.
func (b *broker) serve(handlers []wire.Handler) error {
	var ctx context.Context
	ctx, b.stopAnswering = context.WithCancel(context.Background())
	for _, handler := range handlers {
		subscription, err := b.conn.Subscribe(handler.Subject, func(msg *nats.Msg) {
			// A reply that cannot be sent has lost its link, which the server knows.
			b.answering.Go(func() { _ = msg.Respond(handler.Answer(ctx, msg.Data)) })
		})
		if err != nil {
			return err
		}
		if err := subscription.SetPendingLimits(-1, -1); err != nil {
			return err
		}
		b.answering.Add(1)
		subscription.SetClosedHandler(func(string) { b.answering.Done() })
	}
	return b.conn.FlushTimeout(brokerTimeout)
}

// publish returns once a message is in its stream.
func (b *broker) publish(ctx context.Context, stream string, message []byte) error {
	ack, err := b.streams.PublishAsync(stream, message)
	for err == nil {
		select {
		case <-ack.Ok():
			return nil
		case err = <-ack.Err():
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(time.Second):
			// A stream that cannot write does not answer.
			if failure := b.log.fileFailure.Load(); failure != nil && strings.Contains(failure.Path, stream) {
				err = failure
			}
		}
	}
	return err
}

func (b *broker) close() {
	b.stopAnswering()
	b.conn.Close()
	b.answering.Wait()
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// brokerLog passes on what the NATS server says when something is wrong. It
// keeps the last failure of a file, which the server reports in no other way.
type brokerLog struct {
	log         zerolog.Logger
	fileFailure atomic.Pointer[fs.PathError]
}

func (*brokerLog) Tracef(string, ...any)               {}
func (*brokerLog) Debugf(string, ...any)               {}
func (*brokerLog) Noticef(string, ...any)              {}
func (l *brokerLog) Warnf(format string, args ...any)  { l.log.Debug().Msgf(format, args...) }
func (l *brokerLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }

func (l *brokerLog) Errorf(format string, args ...any) {
	l.log.Error().Msgf(format, args...)
	for _, arg := range args {
		err, _ := arg.(error)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			l.fileFailure.Store(failure)
		}
	}
}
