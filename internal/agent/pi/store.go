package pi

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/proc"
)

const (
	extension = ".jsonl"
	// nameWithin is how much of a file's end is read for its name, which Pi writes only when it is given.
	nameWithin = 1 << 20
)

// store is the layout ROOT/FOLDER/TIME_ID.jsonl. A root that the user chose has no folders.
type store struct{}

func (store) Root(getenv func(string) string, home string) string {
	root := cmp.Or(getenv("PI_CODING_AGENT_SESSION_DIR"), path.Join(cmp.Or(getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent"), "sessions"))
	if below, found := strings.CutPrefix(root, "~/"); found {
		return path.Join(home, below)
	}
	return root
}

func folderOf(cwd string) string {
	return "--" + strings.NewReplacer("/", "-", `\`, "-", ":", "-").Replace(strings.TrimPrefix(cwd, "/")) + "--"
}

func (store) Locate(ctx context.Context, files proc.Files, root string, session agent.SessionRef) ([]proc.FileInfo, error) {
	if !sessionID.MatchString(session.ID) {
		return nil, nil
	}
	name := "[0-9]*Z_" + session.ID + extension
	for _, place := range [][2]string{{path.Join(root, folderOf(session.Cwd)), name}, {root, name}, {root, "*/" + name}} {
		if found, err := sessionfile.Find(ctx, files, place[0], place[1]); err != nil || len(found) > 0 {
			return found[:min(1, len(found))], err
		}
	}
	return nil, nil
}

// Place uses the folder of the working directory, the only one in which Pi looks.
func (store) Place(_ context.Context, _ proc.Files, root, was string, from, to agent.SessionRef) (string, error) {
	folder, name := path.Split(was)
	stem, belongs := strings.CutSuffix(name, from.ID+extension)
	if !belongs || !sessionID.MatchString(to.ID) {
		return "", fmt.Errorf("%s is not a file of the session %s", was, from.ID)
	}
	if folder != "" {
		folder = folderOf(to.Cwd)
	}
	return path.Join(root, folder, stem+to.ID+extension), nil
}

// Rekey changes the header, from which Pi takes both the id and the directory to work in.
func (store) Rekey(line string, _, to agent.SessionRef) string {
	if gjson.Get(line, "type").Str != "session" {
		return line
	}
	return sessionfile.Set(sessionfile.Set(line, "id", to.ID), "cwd", to.Cwd)
}

func (store) Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error) {
	flat, err := sessionfile.Find(ctx, files, root, "*_*"+extension)
	if err != nil {
		return nil, err
	}
	nested, err := sessionfile.Find(ctx, files, root, "*/*_*"+extension)
	return slices.Concat(flat, nested), err
}

func (store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	summary := agent.SessionSummary{UpdatedAt: file.ModTime}
	var opening sessionfile.Opening
	var firstName string
	err := sessionfile.Head(sessionfile.Lines(ctx, files, file.Path), func(row gjson.Result) bool {
		switch row.Get("type").Str {
		case "session":
			summary.SessionID, summary.Cwd = strings.Clone(row.Get("id").Str), strings.Clone(row.Get("cwd").Str)
		case "session_info":
			firstName = row.Get("name").Str
		}
		return opening.Add(rowEvents(row))
	})
	if err != nil || !opening.Spoken || !sessionID.MatchString(summary.SessionID) {
		return summary, false, err
	}
	tail, err := sessionfile.Tail(ctx, files, file, nameWithin)
	summary.Title = sessionfile.Title(cmp.Or(sessionfile.LastValue(tail, `"session_info"`, "name"), firstName, opening.Title()))
	return summary, true, err
}

func (store) LinkFields() (id, parent string) { return "id", "parentId" }

func (store) NewImporter() agent.Importer { return importer{} }

func (store) TerminalArgs(sessionID string) []string { return []string{"--session", sessionID} }
