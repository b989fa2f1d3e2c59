package api

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
)

const (
	markdownType = "text/markdown; charset=utf-8"
	sqliteType   = "application/vnd.sqlite3"
)

type hitList struct {
	Hits       []history.SearchHit `json:"hits" nullable:"false"`
	NextCursor *string             `json:"next_cursor"`
}

type cliSessionList struct {
	Sessions   []history.CLISession `json:"sessions" nullable:"false"`
	NextCursor *string              `json:"next_cursor"`
}

type terminalCommand struct {
	Command string `json:"command" doc:"For a POSIX shell on the block's machine."`
}

type exportQuery struct {
	BlockPath
	Format string `query:"format" enum:"jsonl,markdown" default:"jsonl"`
}

func (s *server) historyRoutes() {
	handle(s, route{id: "search", method: http.MethodGet, path: "/search", summary: "Search prompts, answers, tool calls and results"},
		func(ctx context.Context, in *history.SearchQuery) (*reply[hitList], error) {
			hits, next, err := s.History.Search(ctx, *in)
			return replyWith(hitList{hits, next}, err)
		})

	handle(s, route{id: "listCLISessions", method: http.MethodGet, path: "/cli-sessions", summary: "List the conversations that the CLIs have on disk, newest first"},
		func(ctx context.Context, in *history.SessionQuery) (*reply[cliSessionList], error) {
			sessions, next, err := s.History.CLISessions(ctx, *in)
			return replyWith(cliSessionList{sessions, next}, err)
		})

	handle(s, route{id: "forkBlock", method: http.MethodPost, path: "/blocks/{id}/fork", status: http.StatusCreated, summary: "Make an independent session with the same past"},
		func(ctx context.Context, in *toBlock[*engine.NewFork]) (*blockReply, error) {
			return replyWith(s.Engine.Fork(ctx, in.ID, orZero(in.Body)))
		})

	handle(s, route{id: "getTerminalCommand", method: http.MethodGet, path: "/blocks/{id}/terminal", summary: "Get the command that continues a session in a terminal"},
		func(ctx context.Context, in *BlockPath) (*reply[terminalCommand], error) {
			command, err := s.Engine.TerminalCommand(ctx, in.ID)
			return replyWith(terminalCommand{command}, err)
		})

	handle(s, route{id: "syncBlock", method: http.MethodPost, path: "/blocks/{id}/sync", summary: "Bring in the turns that were added in a terminal"},
		func(ctx context.Context, in *BlockPath) (*blockReply, error) {
			return replyWith(s.Engine.Sync(ctx, in.ID))
		})

	exports := content("The transcript", ndjsonType, schemaOf[event.Event](s))
	exports.Content[markdownType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	handle(s, route{
		id: "exportBlock", method: http.MethodGet, path: "/blocks/{id}/export", summary: "Export a block's transcript",
		responses: map[string]*huma.Response{"200": exports},
	}, s.export)

	handle(s, route{
		id: "backup", method: http.MethodGet, path: "/backup", summary: "Get a consistent copy of the database",
		responses: map[string]*huma.Response{"200": content("An SQLite file", sqliteType, &huma.Schema{Type: huma.TypeString, Format: "binary"})},
	}, s.backup)
}

func (s *server) export(ctx context.Context, in *exportQuery) (*huma.StreamResponse, error) {
	b, err := s.Engine.Current(ctx, in.ID)
	contentType, extension, write := ndjsonType, ".jsonl", s.History.ExportJSONL
	if in.Format == "markdown" {
		contentType, extension, write = markdownType, ".md", s.History.ExportMarkdown
	}
	return s.streamed(contentType, func(_ context.Context, out stream) error {
		out.download(b.ID + extension)
		return write(out, b)
	}), err
}

func (s *server) backup(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
	file, size, err := s.DB.Backup(ctx)
	return s.streamed(sqliteType, func(_ context.Context, out stream) error {
		defer file.Close()
		out.download("belay-" + time.Now().Format(time.DateOnly) + ".db")
		out.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		_, err := io.Copy(out, file)
		return err
	}), err
}
