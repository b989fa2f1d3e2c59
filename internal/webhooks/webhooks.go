// Package webhooks tells a person, wherever they are, that work has ended or needs them.
//
// Fact handlers decide what is worth a notice, and put it in each webhook's outbox in the
// transaction that caused it. One goroutine for each webhook then delivers at least once,
// so a dead receiver holds up only itself. Call Start after subscribing the handlers.
package webhooks

import (
	"context"
	"net/http"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/db"
)

// Config is what a Manager is made from.
type Config struct {
	DB *db.DB
	// PublicURL, unless empty, is where a person reaches the UI.
	PublicURL string
	// Transport is nil for the real network.
	Transport http.RoundTripper
	Version   string
	Log       zerolog.Logger
}

// Manager keeps the webhooks, and delivers to them.
type Manager struct {
	config Config
	client *http.Client
	asked  chan struct{} // wakes the watch on questions

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	senders map[string]*sender // by webhook
}

// Open returns the manager of the stored webhooks. It takes notices at once, and delivers none before Start.
func Open(config Config) (*Manager, error) {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		config: config, client: newClient(config.Transport), asked: make(chan struct{}, 1),
		ctx: ctx, stop: stop, senders: map[string]*sender{},
	}
	stored, err := m.all()
	for _, hook := range stored {
		m.senders[hook.ID] = m.newSender(hook)
	}
	return m, err
}

// Start delivers what earlier servers left, and from then on whatever happens.
func (m *Manager) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.senders {
		m.running.Go(s.run)
	}
	m.running.Go(m.watchQuestions)
}

// Close cuts the deliveries under way. They are made again after the next start.
func (m *Manager) Close() error {
	m.stop()
	m.running.Wait()
	m.client.CloseIdleConnections()
	return nil
}

// unused reports whether there is no webhook, and so nothing to note.
func (m *Manager) unused() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.senders) == 0
}
