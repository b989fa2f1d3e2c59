package acp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// geminiStore is the layout ROOT/PROJECT/chats/session-MINUTE-ID8.jsonl, where ID8
// is the beginning of the id, and the file's first line has all of it. A project
// is named after its directory, whose path is in ROOT/PROJECT/.project_root.
type geminiStore struct{}

const (
	geminiProjectMarker = ".project_root"
	// geminiTitleWithin is how much of a file's end is read for the summary that Gemini lists it by.
	geminiTitleWithin = 16 << 10
)

var notSlug = regexp.MustCompile(`[^a-z0-9]+`)

func (geminiStore) Root(getenv func(string) string, home string) string {
	return path.Join(cmp.Or(getenv("GEMINI_CLI_HOME"), home), ".gemini", "tmp")
}

func geminiSuffix(id string) string { return "-" + event.Clip(id, 8) + ".jsonl" }

// geminiChats returns the files of conversations whose names match a pattern.
func geminiChats(ctx context.Context, files proc.Files, root, pattern string) ([]proc.FileInfo, error) {
	found, err := sessionfile.Find(ctx, files, root, "*/chats/session-"+pattern+".json*")
	found = slices.DeleteFunc(found, func(file proc.FileInfo) bool { return !isGeminiDocument(file) && path.Ext(file.Path) != ".jsonl" })
	return withoutSuperseded(found), err
}

func (s geminiStore) lines(ctx context.Context, files proc.Files, file proc.FileInfo) iter.Seq2[string, error] {
	if isGeminiDocument(file) {
		return s.Convert(sessionfile.Open(ctx, files, file.Path))
	}
	return sessionfile.Lines(ctx, files, file.Path)
}

func geminiIDIn(row gjson.Result) string {
	return strings.Clone(cmp.Or(row.Get("sessionId").Str, row.Get("$set.sessionId").Str))
}

func (s geminiStore) Locate(ctx context.Context, files proc.Files, root string, session agent.SessionRef) ([]proc.FileInfo, error) {
	if !geminiSessionID.MatchString(session.ID) {
		return nil, nil
	}
	candidates, err := geminiChats(ctx, files, root, "*-"+event.Clip(session.ID, 8))
	if err != nil {
		return nil, err
	}
	// Of several, the largest is the conversation, and the others are stubs.
	slices.SortFunc(candidates, func(a, b proc.FileInfo) int { return cmp.Compare(b.Size, a.Size) })
	for _, file := range candidates {
		var id string
		err := sessionfile.Head(s.lines(ctx, files, file), func(row gjson.Result) bool {
			id = geminiIDIn(row)
			return id != ""
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if id == session.ID {
			return []proc.FileInfo{file}, nil
		}
	}
	return nil, nil
}

func (geminiStore) Place(ctx context.Context, files proc.Files, root, was string, from, to agent.SessionRef) (string, error) {
	name, belongs := strings.CutSuffix(path.Base(was), geminiSuffix(from.ID))
	if !belongs || !geminiSessionID.MatchString(to.ID) {
		return "", fmt.Errorf("%s is not a file of the session %s", was, from.ID)
	}
	project, err := geminiProject(ctx, files, root, to.Cwd)
	return path.Join(root, project, "chats", name+geminiSuffix(to.ID)), err
}

// geminiProject returns the name that Gemini has given a directory, or will give it.
func geminiProject(ctx context.Context, files proc.Files, root, cwd string) (string, error) {
	var registry struct {
		Projects map[string]string `json:"projects"`
	}
	text, err := readHead(ctx, files, path.Join(root, "..", "projects.json"), 8<<20)
	if err != nil {
		return "", err
	}
	_ = json.Unmarshal([]byte(text), &registry) // Gemini too takes a broken one for empty
	if name := registry.Projects[cwd]; name != "" && name == path.Base(name) && name != ".." {
		return name, nil
	}

	owners := map[string]string{}
	for dir, name := range registry.Projects {
		owners[name] = dir
	}
	markers, err := sessionfile.Find(ctx, files, path.Dir(root), "*/*/"+geminiProjectMarker)
	if err != nil {
		return "", err
	}
	for _, marker := range markers {
		owner, err := readHead(ctx, files, marker.Path, 8<<10)
		if err != nil {
			return "", err
		}
		name := path.Base(path.Dir(marker.Path))
		owners[name] = strings.TrimSpace(owner)
		if owners[name] == cwd {
			return name, nil
		}
	}

	slug := cmp.Or(strings.Trim(notSlug.ReplaceAllString(strings.ToLower(path.Base(cwd)), "-"), "-"), "project")
	name := slug
	for n := 1; owners[name] != ""; n++ {
		name = fmt.Sprintf("%s-%d", slug, n)
	}
	return name, nil
}

// Rekey leaves messages alone: only the header and changes to it name the session.
func (geminiStore) Rekey(line string, from, to agent.SessionRef) string {
	if gjson.Get(line, "id").Exists() || gjson.Get(line, "$patch").Exists() {
		return line
	}
	keys := func(session agent.SessionRef) (id, project string) {
		return `"sessionId":"` + session.ID + `"`, fmt.Sprintf(`"projectHash":"%x"`, sha256.Sum256([]byte(session.Cwd)))
	}
	oldID, oldProject := keys(from)
	newID, newProject := keys(to)
	return strings.NewReplacer(oldID, newID, oldProject, newProject).Replace(line)
}

// Renewal implements agent.Expiring. By default Gemini keeps a conversation for 30 days.
func (geminiStore) Renewal(now time.Time) string {
	return `{"$set":{"lastUpdated":"` + now.UTC().Format(time.RFC3339) + `"}}`
}

func (geminiStore) Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error) {
	return geminiChats(ctx, files, root, "*")
}

// Describe finds no conversation in the stub that each start of Gemini leaves behind.
func (s geminiStore) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary := agent.SessionSummary{UpdatedAt: file.ModTime}
	var opening sessionfile.Opening
	importer := s.NewImporter()
	err := sessionfile.Head(s.lines(ctx, files, file), func(row gjson.Result) bool {
		summary.SessionID = cmp.Or(summary.SessionID, geminiIDIn(row))
		return opening.Add(importer.Line(row.Raw)) && summary.SessionID != ""
	})
	if err != nil || !opening.Spoken || summary.SessionID == "" {
		return summary, false, err
	}
	tail, err := sessionfile.Tail(ctx, files, file, geminiTitleWithin)
	if err != nil {
		return summary, false, err
	}
	summary.Title = sessionfile.Title(cmp.Or(sessionfile.LastValue(tail, `"summary"`, "$set.summary"), opening.Title()))
	cwd, err := readHead(ctx, files, path.Join(file.Path, "../..", geminiProjectMarker), 8<<10)
	summary.Cwd = strings.TrimSpace(cwd)
	return summary, true, err
}

func (geminiStore) NewImporter() agent.Importer { return &geminiImporter{seen: map[uint64]struct{}{}} }

func (geminiStore) TerminalArgs(sessionID string) []string { return []string{"--resume", sessionID} }

// readHead returns the beginning of a file, which is empty if there is no file.
func readHead(ctx context.Context, files proc.Files, name string, limit int) (string, error) {
	data, err := files.ReadAt(ctx, name, 0, limit)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}
