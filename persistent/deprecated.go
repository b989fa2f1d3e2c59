package persistent

import (
	"github.com/belay/belay/internal/fact"
)

// New is NewManager for a manager that subscribes itself to the facts that it needs.
//
// Deprecated: use NewManager, and list its handlers with all the others.
func New(config Config) *Manager {
	m, facts := NewManager(config), config.Env.Blocks.Facts()
	fact.Handle(facts, m.OnWorkChanged)
	fact.Handle(facts, m.OnGuardsChanged)
	fact.Handle(facts, m.OnMessageScheduled)
	return m
}
