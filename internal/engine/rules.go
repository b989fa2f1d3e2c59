package engine

import (
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/rules"
)

// Rules returns what is always allowed in a project or, given "", in any.
func (e *Engine) Rules(project string) ([]rules.Rule, error) {
	return rules.List(e.env.DB.Read, project)
}

// RemoveRule has a project's sessions ask again for what a rule allowed.
func (e *Engine) RemoveRule(id string) error {
	return e.env.DB.Write(func(tx *db.Tx) error { return rules.Remove(tx, id) })
}
