package agenttest

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

// patience bounds the wait for a line from a CLI, which may start slowly on a busy machine.
const patience = 90 * time.Second

// Conversation is a Dialogue with a real CLI, or with a recording of one. It
// reads only while it is told to wait, so a test takes the same course with both.
type Conversation struct {
	*Dialogue
	// Output is the standard output that has been read.
	Output []string

	lines   chan proc.Line // closed at the end of the output
	command *exec.Cmd      // nil for a recording
	stdin   io.WriteCloser
	written int
	sent    int
}

// Replay returns a conversation with the standard output that a file holds.
func Replay(t testing.TB, driver agent.Driver, launch agent.Launch, fixture string) *Conversation {
	t.Helper()
	recorded := Fixture(t, fixture)
	c := &Conversation{Dialogue: Start(t, driver, launch), lines: make(chan proc.Line, len(recorded))}
	for _, text := range recorded {
		c.lines <- proc.Line{Text: text}
	}
	close(c.lines)
	return c
}

// Run returns a conversation with the CLI at path, which is stopped at the end of the test.
func Run(t testing.TB, box *testkit.Sandbox, path string, driver agent.Driver, launch agent.Launch) *Conversation {
	t.Helper()
	c := &Conversation{Dialogue: Start(t, driver, launch), lines: make(chan proc.Line), command: exec.Command(path)}
	files := t.TempDir()
	for name, content := range c.Invocation.Files {
		testkit.WriteFile(t, filepath.Join(files, name), string(content))
	}
	for _, arg := range c.Invocation.Args {
		c.command.Args = append(c.command.Args, strings.ReplaceAll(arg, proc.FilesDir, files))
	}
	c.command.Dir, c.command.Env = launch.Cwd, box.Environ()
	for name, value := range c.Invocation.Env {
		c.command.Env = append(c.command.Env, name+"="+strings.ReplaceAll(value, proc.FilesDir, files))
	}

	var err error
	c.stdin, err = c.command.StdinPipe()
	require.NoError(t, err)
	stdout, err := c.command.StdoutPipe()
	require.NoError(t, err)
	stderr, err := c.command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, c.command.Start())
	go func() {
		var readers sync.WaitGroup
		readers.Go(func() { c.read(stdout, false) })
		readers.Go(func() { c.read(stderr, true) })
		readers.Wait()
		_ = c.command.Wait() // the exit is read from ProcessState
		close(c.lines)
	}()
	t.Cleanup(c.Stop)
	return c
}

func (c *Conversation) read(output io.Reader, stderr bool) {
	scanner := bufio.NewScanner(output)
	scanner.Buffer(nil, proc.MaxLine)
	for scanner.Scan() {
		c.lines <- proc.Line{Text: scanner.Text(), Stderr: stderr}
	}
}

// Stop ends the CLI, and waits until it has gone.
func (c *Conversation) Stop() {
	if c.command == nil {
		return
	}
	_ = c.stdin.Close()
	_ = c.command.Process.Signal(syscall.SIGTERM) // it may have gone already
	for open := true; open; {
		_, open = <-c.lines
	}
}

// Await passes input and output on until the condition holds.
func (c *Conversation) Await(what string, condition func() bool) {
	c.t.Helper()
	for c.flush(); !condition(); c.flush() {
		select {
		case line, open := <-c.lines:
			if !open {
				if c.command != nil {
					c.Exited(proc.Exit{Code: c.command.ProcessState.ExitCode()})
				}
				require.True(c.t, condition(), "the output ended before %s; not understood: %v", what, c.Unknown)
				return
			}
			if !line.Stderr {
				c.Output = append(c.Output, line.Text)
			}
			c.Line(line)
		case <-time.After(patience):
			c.t.Fatalf("no %s after %q; not understood: %v", what, c.Output[max(0, len(c.Output)-3):], c.Unknown)
		}
	}
}

func (c *Conversation) flush() {
	if c.command == nil {
		return
	}
	for ; c.written < len(c.Written); c.written++ {
		_, _ = io.WriteString(c.stdin, c.Written[c.written]) // Await reports a CLI that has gone
	}
	if c.InputClosed {
		_ = c.stdin.Close()
	}
}

// Say sends a person's message.
func (c *Conversation) Say(text string) {
	c.t.Helper()
	c.sent++
	c.Send(agent.Message{ID: strconv.Itoa(c.sent), Text: text})
}

// Finish waits for the next end of a turn, and gives every new request until then the same answer.
func (c *Conversation) Finish(answer agent.Answer) agent.TurnEnd {
	c.t.Helper()
	for ends, asked := len(c.Ends), len(c.Requests); ; asked++ {
		c.Await("end of the turn", func() bool { return len(c.Ends) > ends || len(c.Requests) > asked })
		if len(c.Ends) > ends {
			return c.Ends[ends]
		}
		c.Answer(c.Requests[asked].ID, answer)
	}
}

// Turn says something, denies every request, and returns the end of the turn.
func (c *Conversation) Turn(text string) agent.TurnEnd {
	c.t.Helper()
	c.Say(text)
	return c.Finish(agent.Answer{})
}
