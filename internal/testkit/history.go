package testkit

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
)

// Transcript is a session file in Claude Code's format, as if begun in a terminal.
type Transcript struct {
	*bufio.Writer
	SessionID, Path string

	cwd  string
	rows int
	last *string // the id of the latest row
}

// WriteTranscript makes a session file in the sandbox's Work, which write fills.
func (s *Sandbox) WriteTranscript(t testing.TB, write func(*Transcript)) *Transcript {
	t.Helper()
	session := &Transcript{SessionID: uuid.NewString(), cwd: s.Work}
	session.Path = filepath.Join(s.Mkdir(t, "home/.claude/projects/work"), session.SessionID+".jsonl")
	file, err := os.Create(session.Path)
	require.NoError(t, err)
	session.Writer = bufio.NewWriter(file)
	write(session)
	require.NoError(t, session.Flush())
	require.NoError(t, file.Close())
	return session
}

// Prompt adds what the user said.
func (f *Transcript) Prompt(text string) { f.row("user", JSON{"type": "text", "text": text}) }

// Answer adds what the model said.
func (f *Transcript) Answer(text string) { f.row("assistant", JSON{"type": "text", "text": text}) }

// Command adds a shell command and its output.
func (f *Transcript) Command(command, output string) {
	id := fmt.Sprint("call", f.rows)
	f.row("assistant", JSON{"type": "tool_use", "id": id, "name": "Bash", "input": JSON{"command": command}})
	f.row("user", JSON{"type": "tool_result", "tool_use_id": id, "content": output})
}

func (f *Transcript) row(role string, content JSON) {
	parent := f.last
	f.rows, f.last = f.rows+1, new(uuid.NewString())
	fmt.Fprintf(f, `{"parentUuid":%s,"type":%q,"uuid":%q,"cwd":%s,"sessionId":%q,"timestamp":"2026-01-02T03:04:05.000Z","message":{"role":%[2]q,"content":[%[6]s]}}`+"\n",
		event.JSON(parent), role, *f.last, event.JSON(f.cwd), f.SessionID, event.JSON(content))
}

// StoredBytes returns the size of the server's database and search index.
func (s *Server) StoredBytes() (size int64) {
	files, _ := filepath.Glob(filepath.Join(s.DataDir, "*.db*"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}
