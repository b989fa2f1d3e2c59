package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// CLISession is a conversation that a CLI has on disk.
type CLISession struct {
	Agent string `json:"agent"`
	agent.SessionSummary
	BlockID    string `json:"block_id,omitempty" doc:"The block that has it, if one does."`
	CwdMissing bool   `json:"cwd_missing" doc:"Its directory has gone, or is not known. Give a cwd to adopt it."`
}

// SessionQuery selects conversations on disk.
type SessionQuery struct {
	blocks.Page
	Words  string `query:"q" maxLength:"1000" doc:"Only those that have each of these words in their title or directory, in any case."`
	Agent  string `query:"agent" doc:"Only this agent's."`
	Worker string `query:"worker" doc:"Look on this worker, and not on the server's machine."`
}

// sessionFile is a main file that has not been read.
type sessionFile struct {
	proc.FileInfo
	site   site
	agent  string
	titles map[string]string // by session id
}

// position sorts files by age, and is also the cursor after one.
func (f sessionFile) position() string {
	return fmt.Sprintf("%019d.%s", max(0, f.ModTime.UnixNano()), blocks.Digest(f.Path)[:8])
}

// CLISessions returns a page of the conversations on a host, newest first, and
// the cursor of the next. Files are opened only until that page is full.
func (h *History) CLISessions(ctx context.Context, q SessionQuery) ([]CLISession, *string, error) {
	if age, _, _ := strings.Cut(q.Cursor, "."); q.Cursor != "" && (len(age) != 19 || strings.Trim(age, "0123456789") != "") {
		return nil, nil, fault.Field("cursor", "%q is not a next_cursor", q.Cursor)
	}
	files, err := h.scan(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	list := listing{History: h, worker: q.Worker, words: strings.Fields(folded(q.Words)), missing: map[string]bool{}}
	if len(list.words) > 0 {
		h.summaries.keep()
	}
	sessions, last := []CLISession{}, ""
	for _, position := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if q.Cursor != "" && position >= q.Cursor {
			continue
		}
		session, ok, err := list.entry(ctx, files[position])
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
		titles := s.titles(ctx)
		for _, info := range found {
			file := sessionFile{FileInfo: info, site: s, agent: a.Name, titles: titles}
			files[file.position()] = file
		}
	}
	return files, nil
}

// listing is one request for conversations.
type listing struct {
	*History
	worker  string
	words   []string        // folded
	missing map[string]bool // by directory
}

// entry describes a file. ok is false if it does not belong in the list.
func (l listing) entry(ctx context.Context, file sessionFile) (session CLISession, ok bool, err error) {
	found, err := l.summaries.of(ctx, l.worker, file)
	if err != nil || !found.conversation {
		return session, false, err
	}
	session = CLISession{Agent: file.agent, SessionSummary: found.SessionSummary}
	session.UpdatedAt = session.UpdatedAt.UTC()
	session.Title = cmp.Or(file.titles[session.SessionID], session.Title)
	owners, err := blocks.OwnersOfSession(l.deps.DB.Read, session.SessionID)
	if err != nil {
		return session, false, err
	}
	if len(owners) > 0 {
		if owners[0].ParentID != nil {
			return session, false, nil // no person began a subagent's
		}
		session.BlockID = owners[0].ID
		if beginsWithRecord(session.Title) {
			session.Title = owners[0].Name
		}
	}
	if !l.matches(session) {
		return session, false, nil
	}
	session.CwdMissing = l.isMissing(ctx, file.site.host, session.Cwd)
	return session, true, nil
}

func (l listing) matches(session CLISession) bool {
	text := folded(session.Title + "\n" + session.Cwd)
	return !slices.ContainsFunc(l.words, func(word string) bool { return !strings.Contains(text, word) })
}

// folded returns a text in the one form of all that differ from it only in case or in encoding.
func folded(text string) string { return norm.NFKC.String(cases.Fold().String(text)) }

func (l listing) isMissing(ctx context.Context, host proc.Files, dir string) bool {
	if dir == "" {
		return true
	}
	if _, known := l.missing[dir]; !known {
		info, err := host.Stat(ctx, dir)
		l.missing[dir] = err != nil || !info.IsDir
	}
	return l.missing[dir]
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
	summary.Title = cmp.Or(s.titles(ctx)[session.ID], summary.Title)
	return summary, err
}

// titles returns the names that a CLI keeps apart from its conversations.
func (s site) titles(ctx context.Context) map[string]string {
	index, indexed := s.store.(agent.Indexed)
	if !indexed {
		return nil
	}
	titles, _ := index.Titles(ctx, s.host, s.root) // without them, each goes by its first prompt
	return titles
}
