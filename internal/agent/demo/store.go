package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const extension = ".jsonl"

// row is a line of a session's file.
type row struct {
	Cwd   string      `json:"cwd"`
	Event event.Event `json:"event"`
}

// store is the layout ROOT/ID.jsonl.
type store struct{}

func (store) Root(getenv func(string) string, home string) string {
	return filepath.Join(cmp.Or(getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "belay-demo")
}

func (store) Locate(ctx context.Context, files proc.Files, root string, session agent.SessionRef) ([]proc.FileInfo, error) {
	if !isSessionID(session.ID) {
		return nil, nil
	}
	return sessionfile.Find(ctx, files, root, session.ID+extension)
}

func (store) Place(_ context.Context, _ proc.Files, root, _ string, _, to agent.SessionRef) (string, error) {
	if !isSessionID(to.ID) {
		return "", fmt.Errorf("%q is not a session id", to.ID)
	}
	return filepath.Join(root, to.ID+extension), nil
}

func (store) Rekey(line string, from, to agent.SessionRef) string {
	return strings.Replace(line, `{"cwd":`+string(event.JSON(from.Cwd)), `{"cwd":`+string(event.JSON(to.Cwd)), 1)
}

func (store) Scan(ctx context.Context, files proc.Files, root string) ([]proc.FileInfo, error) {
	found, err := sessionfile.Find(ctx, files, root, "*"+extension)
	return slices.DeleteFunc(found, func(file proc.FileInfo) bool { return !isSessionID(idOf(file)) }), err
}

func idOf(file proc.FileInfo) string { return strings.TrimSuffix(filepath.Base(file.Path), extension) }

func (store) Describe(ctx context.Context, files proc.Files, file proc.FileInfo) (agent.SessionSummary, bool, error) {
	head, err := files.ReadAt(ctx, file.Path, 0, 16<<10)
	first := gjson.ParseBytes(head)
	title, _, _ := strings.Cut(first.Get("event.text").Str, "\n")
	summary := agent.SessionSummary{SessionID: idOf(file), Cwd: first.Get("cwd").Str, Title: sessionfile.Title(title), UpdatedAt: file.ModTime}
	return summary, summary.Cwd != "", err
}

func (store) NewImporter() agent.Importer { return importer{} }

func (store) TerminalArgs(sessionID string) []string { return []string{"--resume", sessionID} }

type importer struct{}

func (importer) Line(line string) []event.Event {
	var r row
	if json.Unmarshal([]byte(line), &r) != nil || r.Event.Type == "" {
		return nil
	}
	r.Event.Item = ""
	return []event.Event{r.Event}
}

// memory is a session's file, as the process sees it.
type memory struct {
	path string // empty if nothing is kept
	cwd  string
}

func memoryOf(sessionID string) (memory, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		home = os.TempDir()
	}
	cwd, err := os.Getwd()
	return memory{path: filepath.Join(store{}.Root(os.Getenv, home), sessionID+extension), cwd: cwd}, err
}

func (m memory) add(ev event.Event) error {
	if m.path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(m.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	ev.Time = time.Now().UTC()
	_, err = file.Write(append(event.JSON(row{Cwd: m.cwd, Event: ev}), '\n'))
	return errors.Join(err, file.Close())
}

// prompts returns all that the user has said.
func (m memory) prompts() ([]string, error) {
	data, err := os.ReadFile(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var prompts []string
	for line := range strings.Lines(string(data)) {
		for _, ev := range (importer{}).Line(line) {
			if ev.Type == event.TypeUser {
				prompts = append(prompts, ev.Text.String())
			}
		}
	}
	return prompts, err
}
