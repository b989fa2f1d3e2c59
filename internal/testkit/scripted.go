package testkit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// UseScripted installs the scripted CLI as claude, and returns its path. Its
// language is described in internal/testkit/scripted.
func (s *Sandbox) UseScripted(t testing.TB) string {
	t.Helper()
	link := filepath.Join(s.Bin, "claude")
	require.NoError(t, os.Symlink(ScriptedBinary(t), link))
	return link
}

// Lines returns a script for the scripted CLI, or for the demo: one command to a line.
func Lines(commands ...string) string { return strings.Join(commands, "\n") }

// OnStart has each later process of the scripted CLI run commands before it reads any input.
func (s *Sandbox) OnStart(t testing.TB, commands ...string) {
	t.Helper()
	WriteFile(t, filepath.Join(s.Home, "scripted-start"), Lines(commands...))
}

// OnResume is OnStart for the processes that are asked to resume.
func (s *Sandbox) OnResume(t testing.TB, commands ...string) {
	t.Helper()
	WriteFile(t, filepath.Join(s.Home, "scripted-resume"), Lines(commands...))
}

// ScriptedProcess is what one process of the scripted CLI was given.
type ScriptedProcess struct {
	PID     int
	Args    []string
	Inputs  []string // the lines of stdin that it has read
	Prompts []string // the messages that it has begun to answer
}

// ScriptedProcesses returns every process of the scripted CLI so far, oldest first.
func (s *Sandbox) ScriptedProcesses(t testing.TB) []*ScriptedProcess {
	t.Helper()
	log, _ := os.ReadFile(filepath.Join(s.Home, "scripted-log")) // there is none before the first
	var processes []*ScriptedProcess
	byPID := map[int]*ScriptedProcess{}
	for line := range strings.Lines(string(log)) {
		entry := new(ScriptedProcess)
		if json.Unmarshal([]byte(line), entry) != nil {
			continue // still being written
		}
		if entry.Args != nil {
			processes, byPID[entry.PID] = append(processes, entry), entry
		} else if known := byPID[entry.PID]; known != nil {
			known.Inputs, known.Prompts = append(known.Inputs, entry.Inputs...), append(known.Prompts, entry.Prompts...)
		}
	}
	return processes
}
