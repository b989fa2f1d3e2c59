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
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const extension = ".jsonl"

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
	summary, spoken := agent.SessionSummary{UpdatedAt: file.ModTime}, false
	err := sessionfile.Head(ctx, files, file.Path, func(row gjson.Result) bool {
		switch kind := row.Get("type").Str; {
		case kind == "session":
			summary.SessionID, summary.Cwd = strings.Clone(row.Get("id").Str), strings.Clone(row.Get("cwd").Str)
		case kind == "session_info":
			summary.Title = sessionfile.Title(row.Get("name").Str)
		case row.Get("message.role").Str == "user":
			text, _ := wire.TextAndImages(row.Get("message.content"))
			summary.Title, spoken = cmp.Or(summary.Title, sessionfile.Title(text)), true
		}
		return spoken
	})
	return summary, spoken && sessionID.MatchString(summary.SessionID), err
}

func (store) LinkFields() (id, parent string) { return "id", "parentId" }

func (store) NewImporter() agent.Importer { return importer{} }

func (store) TerminalArgs(sessionID string) []string { return []string{"--session", sessionID} }

// importer reads a session's entries in the order written, so that abandoned branches are there too.
type importer struct{}

func (importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	switch row.Get("type").Str {
	case "message":
		return sessionfile.Dated(row, messageEvents(row.Get("id").Str, row.Get("message")))
	case "compaction":
		return sessionfile.Dated(row, []event.Event{event.Divider(event.DividerCompacted)})
	}
	return nil
}

func messageEvents(id string, message gjson.Result) (events []event.Event) {
	content := message.Get("content")
	switch message.Get("role").Str {
	case "user":
		text, images := wire.TextAndImages(content)
		return []event.Event{{Type: event.TypeUser, Text: event.TextOf(text), Attachments: images}}
	case "toolResult":
		return []event.Event{toolResult(message.Get("toolCallId").Str, content, message.Get("isError").Bool())}
	case "bashExecution": // a command that the user ran with !
		return []event.Event{
			toolCall(id, "bash", message.Get("{command}")),
			toolResult(id, message.Get("output"), message.Get("exitCode").Int() != 0),
		}
	case "assistant":
		stop := message.Get("stopReason").Str
		if stop == "error" { // a retry says it again
			return nil
		}
		for _, block := range content.Array() {
			if ev, ok := said(block); ok {
				ev.Partial = stop == "aborted"
				events = append(events, ev)
			} else if block.Get("type").Str == "toolCall" && stop != "aborted" {
				events = append(events, toolCall(block.Get("id").Str, block.Get("name").Str, block.Get("arguments")))
			}
		}
	}
	return events
}
