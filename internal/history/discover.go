package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// CLISession is a conversation that a CLI has on disk.
type CLISession struct {
	Agent string `json:"agent"`
	agent.SessionSummary
	BlockID string `json:"block_id,omitempty" doc:"The block that has it, if one does."`
}

// SessionQuery selects conversations on disk.
type SessionQuery struct {
	blocks.Page
	Agent  string `query:"agent" doc:"Only this agent's."`
	Worker string `query:"worker" doc:"Look on this worker, and not on the server's machine."`
}

// sessionFile is a main file that has not been read.
type sessionFile struct {
	proc.FileInfo
	site  site
	agent string
}

// position sorts files by age, and is also the cursor after one.
func (f sessionFile) position() string {
	return fmt.Sprintf("%019d.%s", max(0, f.ModTime.UnixNano()), blocks.Digest(f.Path)[:8])
}

// CLISessions returns a page of the conversations on a host, newest first, and
// the cursor of the next. Only the files on that page are opened.
func (h *History) CLISessions(ctx context.Context, q SessionQuery) ([]CLISession, *string, error) {
	if age, _, _ := strings.Cut(q.Cursor, "."); q.Cursor != "" && (len(age) != 19 || strings.Trim(age, "0123456789") != "") {
		return nil, nil, fault.Field("cursor", "%q is not a next_cursor", q.Cursor)
	}
	files, err := h.scan(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	sessions, last := []CLISession{}, ""
	for _, position := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if q.Cursor != "" && position >= q.Cursor {
			continue
		}
		session, ok, err := h.describe(ctx, files[position])
		switch {
		case err != nil && !isFileFault(ctx, err):
			return nil, nil, err
		case err != nil || !ok:
		case len(sessions) == q.Limit:
			return sessions, &last, nil
		default:
			sessions, last = append(sessions, session), position
		}
	}
	return sessions, nil, nil
}

// scan returns the main files by position. Profiles that share a directory list it once.
func (h *History) scan(ctx context.Context, q SessionQuery) (map[string]sessionFile, error) {
	agents := slices.DeleteFunc(h.deps.Agents.All(), func(a agent.Agent) bool { return !a.Capabilities().Import })
	if q.Agent != "" {
		a, err := h.deps.Agents.Get(q.Agent)
		if err != nil {
			return nil, err
		}
		agents = []agent.Agent{a}
	}
	files, roots := map[string]sessionFile{}, map[string]bool{}
	for _, a := range agents {
		s, err := h.site(ctx, a.Name, q.Worker)
		if err != nil {
			return nil, err
		}
		if s.store == nil || roots[s.root] {
			continue
		}
		roots[s.root] = true
		found, err := s.store.Scan(ctx, s.host, s.root)
		if isFileFault(ctx, err) {
			h.deps.Log.Warn().Err(err).Str("agent", a.Name).Msg("an agent's conversations could not be listed")
		} else if err != nil {
			return nil, err
		}
		for _, info := range found {
			file := sessionFile{FileInfo: info, site: s, agent: a.Name}
			files[file.position()] = file
		}
	}
	return files, nil
}

func (h *History) describe(ctx context.Context, file sessionFile) (CLISession, bool, error) {
	summary, ok, err := file.site.store.Describe(ctx, file.site.host, file.FileInfo)
	if err = cmp.Or(err, ctx.Err()); err != nil || !ok {
		return CLISession{}, false, err
	}
	session := CLISession{Agent: file.agent, SessionSummary: summary}
	session.UpdatedAt = session.UpdatedAt.UTC()
	owners, err := blocks.OwnersOfSession(h.deps.DB.Read, summary.SessionID)
	if len(owners) == 0 {
		return session, true, err
	}
	session.BlockID = owners[0].ID
	if strings.HasPrefix(session.Title, strings.TrimSpace(recordOpen)) {
		session.Title = owners[0].Name
	}
	return session, owners[0].ParentID == nil, nil // no person began a subagent's
}

// Find describes a conversation of a block's agent. The summary is empty if it is not on disk.
func (h *History) Find(ctx context.Context, b *blocks.Block, sessionID string) (agent.SessionSummary, error) {
	s, err := h.site(ctx, b.Agent, b.Worker)
	if err != nil || s.store == nil {
		return agent.SessionSummary{}, err
	}
	summary, err := s.find(ctx, agent.SessionRef{ID: sessionID, Cwd: s.resolve(ctx, b.Cwd)})
	if isFileFault(ctx, err) {
		return agent.SessionSummary{}, nil // the CLI is the judge
	}
	return summary, err
}

func (s site) find(ctx context.Context, session agent.SessionRef) (agent.SessionSummary, error) {
	files, err := s.store.Locate(ctx, s.host, s.root, session)
	if err != nil || len(files) == 0 {
		return agent.SessionSummary{}, err
	}
	summary, _, err := s.store.Describe(ctx, s.host, files[0])
	return summary, err
}
