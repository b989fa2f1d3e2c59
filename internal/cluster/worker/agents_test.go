package worker

import (
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc"
)

// chatty is a process that has a hundred outputs left, whatever is done to it.
type chatty struct{ proc.Process }

func (chatty) Kill() {}

func (chatty) Output() <-chan proc.Output {
	outputs := make(chan proc.Output, 100)
	for range cap(outputs) {
		outputs <- proc.Output{Lines: []proc.Line{{Text: "more"}}}
	}
	close(outputs)
	return outputs
}

func TestAReleaseInMidOutputEndsTheRelayAndNotTheWorker(t *testing.T) {
	b, err := startBroker(t.TempDir(), zerolog.Nop())
	require.NoError(t, err)
	defer b.close()
	w := &worker{Config: Config{Buffer: 1 << 20}, broker: b, agents: map[string]*agent{}, fail: func(err error) { t.Error(err) }}
	w.changed = sync.NewCond(&w.mu)

	for range 50 {
		a, relayed := newAgent(), make(chan struct{})
		a.stream, err = b.newStream(t.Context(), "p")
		require.NoError(t, err)
		a.process, w.agents["p"] = chatty{}, a
		close(a.started)
		go func() {
			defer close(relayed)
			w.relay(a)
		}()

		_, err = w.release(t.Context(), "p")
		require.NoError(t, err)
		select {
		case <-relayed:
		case <-time.After(brokerTimeout / 2):
			t.Fatal("the relay still waits for a stream that is gone")
		}
	}
}
