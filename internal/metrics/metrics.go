// Package metrics reports the server's work to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/sched"
)

// Metrics serves the figures, and counts the facts that it is given.
type Metrics struct {
	http.Handler
	turns, tokens, cost, requests *prometheus.CounterVec
}

// New returns the metrics of a database and a scheduler.
func New(database *db.DB, slots *sched.Scheduler) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metric := promauto.With(registry)
	gauge := func(name, help string, read func(sched.Stats) int) {
		metric.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read(slots.Stats())) })
	}
	gauge("belay_slots", "The limit on live agent processes.", func(s sched.Stats) int { return s.Max })
	gauge("belay_slots_held", "Slots that have a process.", func(s sched.Stats) int { return s.Held })
	gauge("belay_slots_idle", "Slots whose process is between turns.", func(s sched.Stats) int { return s.Idle })
	gauge("belay_slots_waiting", "Blocks and batches that wait for a slot.", func(s sched.Stats) int { return s.Waiting })

	counter := func(name, help string, read func(db.Stats) float64) {
		metric.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return read(database.Stats()) })
	}
	counter("belay_commits_total", "Transactions, each of one or more writes.", func(s db.Stats) float64 { return float64(s.Commits) })
	counter("belay_commit_seconds_total", "Time that the one writer was busy.", func(s db.Stats) float64 { return s.Busy.Seconds() })
	counter("belay_commits_failed_total", "Transactions that could not be stored.", func(s db.Stats) float64 { return float64(s.Failed) })

	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return metric.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		Handler:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		turns:    counters("belay_turns_total", "Turns that have ended.", "agent", "status"),
		tokens:   counters("belay_tokens_total", "Tokens used.", "agent", "kind"),
		cost:     counters("belay_cost_usd_total", "Cost, where it is known.", "agent"),
		requests: counters("belay_requests_total", "Requests that agents have made of a person.", "kind"),
	}
}

// OnTurnEnded counts a turn and what it spent.
func (m *Metrics) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	tx.OnCommit(func() {
		m.turns.WithLabelValues(f.Agent, string(f.Status)).Inc()
		m.cost.WithLabelValues(f.Agent).Add(f.Usage.Cost())
		for kind, used := range map[string]int64{
			"input":       f.Usage.InputTokens,
			"output":      f.Usage.OutputTokens,
			"cache_read":  f.Usage.CacheReadTokens,
			"cache_write": f.Usage.CacheWriteTokens,
		} {
			m.tokens.WithLabelValues(f.Agent, kind).Add(float64(used))
		}
	})
	return nil
}

// OnRequestOpened counts a request.
func (m *Metrics) OnRequestOpened(tx *db.Tx, f fact.RequestOpened) error {
	tx.OnCommit(m.requests.WithLabelValues(string(f.Kind)).Inc)
	return nil
}
