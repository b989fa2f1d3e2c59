// Package rules keeps what a person has allowed for good in a project. A rule
// is a driver's name for what a request asks, such as one command or every edit.
package rules

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// maxRules bounds the rules of all projects together.
const maxRules = 10_000

// Scope is where a rule holds. It names the agent, since each driver words its rules in its own way.
type Scope struct {
	Worker  string `json:"worker" db:"worker" doc:"Empty for the server's own machine."`
	Project string `json:"project" db:"project"`
	Agent   string `json:"agent" db:"agent" doc:"Empty for a set-up or teardown command of the project."`
}

// Rule lets the sessions in its scope do one thing without asking.
type Rule struct {
	ID string `json:"id" db:"id"`
	Scope
	Rule      string    `json:"rule" db:"rule" doc:"What it allows, up to 4 KiB."`
	CreatedAt time.Time `json:"created_at" db:"-"`
}

// Session is what decides which rules apply to a session.
type Session struct {
	scope   Scope
	folder  string // its cwd, from the top of its working tree
	servers map[string]agent.MCPServer
}

// For returns nil for a run or a subagent, to which no rule applies.
func For(b *blocks.Block) *Session {
	if b.Kind != blocks.Session || b.ParentID != nil {
		return nil
	}
	top := b.Project
	if b.Worktree != nil {
		top = b.Worktree.Path
	}
	folder, err := filepath.Rel(top, b.Cwd)
	if err != nil || !filepath.IsLocal(folder) {
		folder = b.Cwd
	}
	return &Session{scope: Scope{Worker: b.Worker, Project: b.Project, Agent: b.Agent}, folder: folder, servers: b.Private.MCPServers}
}

// ForWorktrees returns the rules for a project's own set-up and teardown, which belong to no agent.
func ForWorktrees(worker, project string) *Session {
	return &Session{scope: Scope{Worker: worker, Project: project}, folder: "."}
}

// qualifiers returns what a driver's rule leaves unsaid within one session. The same command does
// something else in another folder, and another session may give a server's name to another server.
func (s *Session) qualifiers(rule string) (parts []string) {
	for _, name := range slices.Sorted(maps.Keys(s.servers)) {
		if strings.Contains(rule, name) {
			parts = append(parts, "(server "+blocks.Digest(s.servers[name])[:12]+")")
		}
	}
	if s.folder != "." {
		parts = append(parts, "(in "+s.folder+")")
	}
	return parts
}

func (s *Session) digest(rule string) string {
	return blocks.Digest(strings.Join(append([]string{rule}, s.qualifiers(rule)...), "\x00"))
}

// Add stores a rule, and what it covers in a person's words, unless the project has it already.
func (s *Session) Add(tx *db.Tx, rule, covers string) error {
	shown := agent.Subject(strings.Join(append([]string{covers}, s.qualifiers(rule)...), " "))
	var count int
	if err := tx.Get(&count, `SELECT count(*) FROM project_rules`); err != nil {
		return fmt.Errorf("count the rules: %w", err)
	}
	if count >= maxRules {
		return fault.New(fault.Conflict, "too_many_rules", "there are %d rules already: remove some first", maxRules)
	}
	if err := tx.Do(`INSERT INTO project_rules (id, worker, project, agent, digest, rule, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (worker, project, agent, digest) DO NOTHING`,
		blocks.NewID(), s.scope.Worker, s.scope.Project, s.scope.Agent, s.digest(rule), shown, db.Now().UnixMilli()); err != nil {
		return fmt.Errorf("store a rule: %w", err)
	}
	return nil
}

// Allows reports whether the project has a rule.
func (s *Session) Allows(r db.Reader, rule string) (allowed bool, err error) {
	if err := r.Get(&allowed, `SELECT EXISTS (SELECT 1 FROM project_rules WHERE worker = ? AND project = ? AND agent = ? AND digest = ?)`,
		s.scope.Worker, s.scope.Project, s.scope.Agent, s.digest(rule)); err != nil {
		return false, fmt.Errorf("look up a rule: %w", err)
	}
	return allowed, nil
}

// List returns the rules of a project or, given "", of all, oldest first.
func List(r db.Reader, project string) ([]Rule, error) {
	var rows []struct {
		Rule
		Created int64 `db:"created_at"`
	}
	if err := r.Select(&rows, `SELECT id, worker, project, agent, rule, created_at FROM project_rules WHERE ?1 IN ('', project) ORDER BY n`, project); err != nil {
		return nil, fmt.Errorf("list the rules: %w", err)
	}
	list := make([]Rule, len(rows))
	for i, row := range rows {
		list[i] = row.Rule
		list[i].CreatedAt = time.UnixMilli(row.Created).UTC()
	}
	return list, nil
}

// Remove deletes a rule. The very next request that it covered is put to a person.
func Remove(tx *db.Tx, id string) error {
	removed, err := tx.Count(`DELETE FROM project_rules WHERE id = ?`, id)
	if err != nil {
		return fmt.Errorf("remove rule %s: %w", id, err)
	}
	if removed == 0 {
		return fault.New(fault.NotFound, "not_found", "no rule %q", id)
	}
	return nil
}
