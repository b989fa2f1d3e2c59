package codex

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	extension = ".jsonl"
	anyDay    = "*/*/*"
)

// store is the layout ROOT/YYYY/MM/DD/rollout-TIME-ID.jsonl. Codex's databases
// beside it are indexes, which it rebuilds from a file that is put back.
type store struct{}

func (store) Root(getenv func(string) string, home string) string {
	return path.Join(cmp.Or(getenv("CODEX_HOME"), path.Join(home, ".codex")), "sessions")
}

func (store) Locate(ctx context.Context, files proc.Files, root string, session agent.SessionRef) ([]proc.FileInfo, error) {
	if !isThreadID(session.ID) {
		return nil, nil
	}
	// Codex's own ids hold the time, which nearly always spares a look through every day.
	begun := time.Unix(uuid.MustParse(session.ID).Time().UnixTime())
	for _, days := range []string{begun.Format("2006/01/02"), anyDay} {
		if found, err := sessionfile.Find(ctx, files, root, days+"/rollout-*-"+session.ID+extension); err != nil || len(found) > 0 {
			return found[:min(1, len(found))], err
		}
	}
	return nil, nil
}

func (store) Place(_ context.Context, _ proc.Files, root, was string, from, to agent.SessionRef) (string, error) {
	stem, belongs := strings.CutSuffix(was, from.ID+extension)
	if !belongs || !isThreadID(to.ID) {
		return "", fmt.Errorf("%s is not a file of the session %s", was, from.ID)
	}
	return path.Join(root, stem+to.ID+extension), nil
}

// Rekey cannot touch what was said, where quotes are escaped. It leaves the
// directory alone: a resume names it, and Codex's index holds offsets into the file.
func (store) Rekey(line string, from, to agent.SessionRef) string {
	return strings.ReplaceAll(line, `id":"`+from.ID+`"`, `id":"`+to.ID+`"`)
}

func (store) Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error) {
	return sessionfile.Find(ctx, files, root, anyDay+"/rollout-*"+extension)
}

func (store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary, spoken := agent.SessionSummary{UpdatedAt: file.ModTime}, false
	err := sessionfile.Head(ctx, files, file.Path, func(row gjson.Result) bool {
		if meta := row.Get("payload"); row.Get("type").Str == "session_meta" && summary.SessionID == "" {
			summary.SessionID, summary.Cwd = strings.Clone(meta.Get("id").Str), strings.Clone(meta.Get("cwd").Str)
			return meta.Get("source.subagent").Exists() // nobody began that one
		}
		events := rowEvents(row)
		if i := slices.IndexFunc(events, func(ev event.Event) bool { return ev.Type == event.TypeUser }); i >= 0 {
			summary.Title, spoken = sessionfile.Title(events[i].Text.String()), true
		}
		return spoken
	})
	return summary, spoken && isThreadID(summary.SessionID), err
}

func (store) NewImporter() agent.Importer { return importer{} }

func (store) TerminalArgs(sessionID string) []string { return []string{"resume", sessionID} }
