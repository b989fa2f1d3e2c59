package claude

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/proc"
)

const (
	extension = ".jsonl"
	// maxFolder is the length past which the CLI cuts a project folder's name, and adds a hash.
	maxFolder = 200
	// titleWithin is how much of a file's end is read for its name, which the CLI keeps writing there.
	titleWithin = 16 << 10
)

// store is the layout ROOT/FOLDER/ID.jsonl, with subagents in ROOT/FOLDER/ID/subagents/.
type store struct{}

func (store) Root(getenv func(string) string, home string) string {
	return path.Join(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), path.Join(home, ".claude")), "projects")
}

// folderOf returns the name of the folder for a working directory, as the CLI's JavaScript makes it.
func folderOf(cwd string) string {
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(cwd)) {
		hash = hash*31 + int32(unit)
		if unit >= 'a' && unit <= 'z' || unit >= 'A' && unit <= 'Z' || unit >= '0' && unit <= '9' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	if len(name) <= maxFolder {
		return string(name)
	}
	return string(name[:maxFolder]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}

func (store) Locate(ctx context.Context, files proc.Files, root string, session agent.SessionRef) ([]proc.FileInfo, error) {
	if !isSessionID(session.ID) {
		return nil, nil
	}
	found, err := sessionfile.Find(ctx, files, root, folderOf(session.Cwd)+"/"+session.ID+extension)
	if err == nil && len(found) == 0 { // it was begun in another directory
		found, err = sessionfile.Find(ctx, files, root, "*/"+session.ID+extension)
	}
	if err != nil || len(found) == 0 {
		return nil, err
	}
	main := found[0]
	subagents, err := sessionfile.Find(ctx, files, strings.TrimSuffix(main.Path, extension), "subagents/*"+extension)
	return append([]proc.FileInfo{main}, subagents...), err
}

// Place prefers the folder of the working directory, where the CLI looks first.
func (store) Place(_ context.Context, _ proc.Files, root, was string, from, to agent.SessionRef) (string, error) {
	_, inFolder, _ := strings.Cut(path.Clean(was), "/")
	rest, belongs := strings.CutPrefix(inFolder, from.ID)
	if !belongs || !isSessionID(to.ID) {
		return "", fmt.Errorf("%s is not a file of the session %s", was, from.ID)
	}
	return path.Join(root, folderOf(to.Cwd), to.ID+rest), nil
}

// Rekey cannot touch what was said: inside a JSON string, a key's quotes are escaped.
func (store) Rekey(line string, from, to agent.SessionRef) string {
	line = strings.ReplaceAll(line, `"sessionId":"`+from.ID+`"`, `"sessionId":"`+to.ID+`"`)
	if from.Cwd == to.Cwd {
		return line
	}
	if gjson.Get(line, "cwd").Str != from.Cwd {
		return line
	}
	return sessionfile.Set(line, "cwd", to.Cwd)
}

func (store) Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error) {
	found, err := sessionfile.Find(ctx, files, root, "*/*"+extension)
	return slices.DeleteFunc(found, func(file proc.FileInfo) bool { return !isSessionID(idOf(file)) }), err
}

func idOf(file proc.FileInfo) string { return strings.TrimSuffix(path.Base(file.Path), extension) }

func (s store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary := agent.SessionSummary{SessionID: idOf(file), UpdatedAt: file.ModTime}
	var opening sessionfile.Opening
	importer := s.NewImporter()
	err := sessionfile.Head(sessionfile.Lines(ctx, files, file.Path), func(row gjson.Result) bool {
		summary.Cwd = cmp.Or(summary.Cwd, strings.Clone(row.Get("cwd").Str))
		return opening.Add(importer.Line(row.Raw)) && summary.Cwd != ""
	})
	if err != nil || !opening.Spoken {
		return summary, false, err
	}
	tail, err := sessionfile.Tail(ctx, files, file, titleWithin)
	given := sessionfile.LastValue(tail, `"custom-title"`, "customTitle")
	generated := sessionfile.LastValue(tail, `"ai-title"`, "aiTitle")
	summary.Title = sessionfile.Title(cmp.Or(given, generated, opening.Title()))
	return summary, true, err
}

func (store) LinkFields() (id, parent string) { return "uuid", "parentUuid" }

// OpensTurn implements agent.TurnMarking. A prompt is first written as an entry in the CLI's queue.
func (store) OpensTurn(line string) bool {
	return gjson.Get(line, "type").Str == "queue-operation" && gjson.Get(line, "operation").Str == "enqueue"
}

func (store) NewImporter() agent.Importer { return &importer{recent: map[uint64]struct{}{}} }

func (store) TerminalArgs(sessionID string) []string { return []string{"--resume", sessionID} }
