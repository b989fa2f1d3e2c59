// Package metrics reports the server's work to Prometheus.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/sched"
)

// Handler starts counting, and returns what serves the figures. It adds an observer to store.
func Handler(database *db.DB, store *blocks.Store, slots *sched.Scheduler) http.Handler {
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

	store.Observe(turnCounters{
		turns:  metric.NewCounterVec(prometheus.CounterOpts{Name: "belay_turns_total", Help: "Turns that have ended."}, []string{"agent", "status"}),
		tokens: metric.NewCounterVec(prometheus.CounterOpts{Name: "belay_tokens_total", Help: "Tokens used."}, []string{"agent", "kind"}),
		cost:   metric.NewCounterVec(prometheus.CounterOpts{Name: "belay_cost_usd_total", Help: "Cost, where it is known."}, []string{"agent"}),
	}.observe)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

type turnCounters struct{ turns, tokens, cost *prometheus.CounterVec }

func (c turnCounters) observe(tx *db.Tx, before, after *blocks.Block) error {
	if before == nil || after == nil || before.Private.Turn == nil || after.Result == nil || after.Result == before.Result {
		return nil
	}
	agent, status, was, is := after.Agent, after.Result.Status, before.Usage.Own, after.Usage.Own
	tx.OnCommit(func() {
		c.turns.WithLabelValues(agent, string(status)).Inc()
		c.cost.WithLabelValues(agent).Add(max(0, is.Cost()-was.Cost()))
		for kind, used := range map[string]int64{
			"input":       is.InputTokens - was.InputTokens,
			"output":      is.OutputTokens - was.OutputTokens,
			"cache_read":  is.CacheReadTokens - was.CacheReadTokens,
			"cache_write": is.CacheWriteTokens - was.CacheWriteTokens,
		} {
			c.tokens.WithLabelValues(agent, kind).Add(float64(max(0, used)))
		}
	})
	return nil
}
