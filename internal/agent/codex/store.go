package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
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

func (s store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary := agent.SessionSummary{UpdatedAt: file.ModTime}
	var opening sessionfile.Opening
	importer := s.NewImporter()
	err := sessionfile.Head(sessionfile.Lines(ctx, files, file.Path), func(row gjson.Result) bool {
		if summary.SessionID == "" && isHeader(row) {
			summary.SessionID = strings.Clone(cmp.Or(row.Get("payload.id").Str, row.Get("id").Str))
			if row.Get("payload.source.subagent").Exists() {
				return true // nobody began that one
			}
		}
		summary.Cwd = cmp.Or(summary.Cwd, strings.Clone(cwdIn(row)))
		return opening.Add(importer.Line(row.Raw))
	})
	summary.Title = opening.Title()
	return summary, opening.Spoken && isThreadID(summary.SessionID), err
}

// cwdIn returns the directory that a row names. The oldest rollouts have it only in a note to the model.
func cwdIn(row gjson.Result) string {
	if note := row.Get("content.0.text").Str; strings.HasPrefix(note, "<environment_context>") {
		return sessionfile.Tagged(note, "cwd")
	}
	return row.Get("payload.cwd").Str
}

// Titles implements agent.Indexed. The index is a log, in which a thread's last entry counts.
func (store) Titles(ctx context.Context, files proc.Files, root string) (map[string]string, error) {
	titles := map[string]string{}
	for line, err := range sessionfile.Lines(ctx, files, path.Join(root, "..", "session_index.jsonl")) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read the names of Codex's threads: %w", err)
		}
		if name := gjson.Get(line, "thread_name"); name.Type == gjson.String {
			titles[strings.Clone(gjson.Get(line, "id").Str)] = sessionfile.Title(name.Str)
		}
	}
	return titles, nil
}

// OpensTurn implements agent.TurnMarking. The model's copy of a prompt comes before the event that shows it.
func (store) OpensTurn(line string) bool {
	kind := gjson.Get(line, "payload.type").Str
	return kind == "task_started" || kind == "turn_started" || kind == "message" && gjson.Get(line, "payload.role").Str == "user"
}

func (store) NewImporter() agent.Importer { return &importer{} }

func (store) TerminalArgs(sessionID string) []string { return []string{"resume", sessionID} }
