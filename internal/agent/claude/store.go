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
	// How much of a file is read to describe it: a little, which nearly always holds the first prompt, and at most.
	glance, maxGlance = 16 << 10, 1 << 20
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

func (store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary := agent.SessionSummary{SessionID: idOf(file), UpdatedAt: file.ModTime}
	found := false
	for _, limit := range []int{glance, maxGlance} {
		head, err := files.ReadAt(ctx, file.Path, 0, limit)
		if err != nil {
			return summary, false, err
		}
		found = describeHead(&summary, string(head))
		if summary.Title != "" && summary.Cwd != "" || len(head) < limit {
			break
		}
	}
	if !found {
		return summary, false, nil
	}
	tail, err := files.ReadAt(ctx, file.Path, max(0, file.Size-glance), glance)
	summary.Title = sessionfile.Title(cmp.Or(givenTitle(string(tail)), summary.Title))
	return summary, true, err
}

// describeHead fills in the directory and the first prompt, and reports whether anybody said anything.
func describeHead(summary *agent.SessionSummary, head string) (conversation bool) {
	for line := range strings.Lines(head) {
		row := gjson.Parse(line) // the last may be cut short, and gives what it has
		summary.Cwd = cmp.Or(summary.Cwd, strings.Clone(row.Get("cwd").Str))
		if kind := row.Get("type").Str; kind != "user" && kind != "assistant" || row.Get("isSidechain").Bool() {
			continue
		}
		conversation = true
		if prompt, ok := promptOf(row); ok && summary.Title == "" && !strings.HasPrefix(prompt.Text.String(), "/") {
			summary.Title = prompt.Text.String()
		}
		if summary.Title != "" && summary.Cwd != "" {
			break
		}
	}
	return conversation
}

// givenTitle returns the name that a person, or else the CLI, last gave a conversation.
func givenTitle(tail string) string {
	var custom, generated string
	for line := range strings.Lines(tail) {
		if strings.Contains(line, `-title"`) {
			custom = cmp.Or(gjson.Get(line, "customTitle").Str, custom)
			generated = cmp.Or(gjson.Get(line, "aiTitle").Str, generated)
		}
	}
	return cmp.Or(custom, generated)
}

func (store) LinkFields() (id, parent string) { return "uuid", "parentUuid" }

func (store) NewImporter() agent.Importer { return &importer{recent: map[uint64]struct{}{}} }

func (store) TerminalArgs(sessionID string) []string { return []string{"--resume", sessionID} }
