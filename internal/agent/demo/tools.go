package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
)

const (
	maxToolOutput = 1 << 20
	refusedInPlan = "Nothing may be changed in plan mode."
)

// object is a JSON object to encode.
type object = map[string]any

// toolCall is one use of a tool.
type toolCall struct {
	name    string
	kind    event.ToolKind
	subject string
	input   any
	edits   []event.Edit
	rule    string
	builtIn bool
	// approved says that it needs no permission in the present mode.
	approved bool
	// do makes the call, while the session reads its input. A call that takes no time has begin instead.
	do    func(context.Context) (string, error)
	begin func() string
}

// use reports a call, gets permission for it, makes it and says how it went.
func (s *session) use(call toolCall) error {
	request := agent.Request{
		Kind: event.RequestPermission, Tool: call.name, CallID: "call_" + rand.Text(),
		Input: event.JSON(call.input), Edits: call.edits, Rule: call.rule, ToolKind: call.kind, Subject: agent.Subject(call.subject),
	}
	if call.rule != "" {
		_, scope, _ := strings.Cut(call.rule, " ")
		request.Covers = agent.Covering(call.kind, call.name, scope)
	}
	err := s.record(event.Event{
		Type: event.TypeToolCall, CallID: request.CallID, Name: call.name, ToolKind: call.kind, Subject: request.Subject,
		Input: request.Input, Edits: call.edits,
	})
	if err != nil {
		return err
	}
	refusal, err := s.permit(call, request)
	if err != nil {
		return err
	}

	text, verdict := refusal, "was not allowed"
	switch {
	case refusal != "":
	case call.begin != nil:
		text, verdict = call.begin(), "is done"
	default:
		var failed error
		ctx, stop := context.WithCancel(context.Background())
		done, finish := context.WithCancel(context.Background())
		go func() {
			defer finish()
			text, failed = call.do(ctx)
		}()
		err = s.await(done)
		stop()
		<-done.Done()
		verdict = "is done"
		if failed != nil {
			text, verdict = strings.TrimSpace(text+"\n"+failed.Error()), "failed"
		}
	}
	result := event.Event{Type: event.TypeToolResult, CallID: request.CallID, Output: event.JSON(text), IsError: verdict != "is done"}
	if err := errors.Join(err, s.record(result)); err != nil {
		return err
	}
	return s.say(strings.TrimSuffix(call.name+" "+verdict+": "+event.Clip(strings.TrimSpace(text), 200), ": "))
}

// permit returns why a call may not be made, or nothing if it may.
func (s *session) permit(call toolCall, request agent.Request) (refusal string, err error) {
	switch mode := s.launch.PermissionMode; {
	case call.builtIn && s.launch.OnlyTools != nil && !slices.Contains(s.launch.OnlyTools, call.name):
		return "This agent does not have that tool.", nil
	case call.approved:
		return "", nil
	case mode == agent.ModePlan:
		return refusedInPlan, nil
	case mode == agent.ModeBypass, s.policy().AllowsTool(call.name):
		return "", nil
	}
	answer, err := s.ask(request)
	switch {
	case err != nil:
		return "", err
	case s.launch.PermissionMode == agent.ModePlan: // chosen while the request was open
		return refusedInPlan, nil
	case answer.Allow:
		return "", nil
	}
	return cmp.Or(answer.Message, "The user denied it."), nil
}

func (s *session) policy() permit.Policy {
	policy, _ := permit.New(s.launch.PermissionMode, s.launch.AllowedTools) // a list that it cannot read allows nothing
	return policy
}

func (s *session) shell(line string) error {
	return s.use(toolCall{
		name: "Bash", kind: event.ToolCommand, subject: line, input: object{"command": line},
		rule: "Bash " + line, builtIn: true, approved: s.policy().AllowsCommand(line),
		do: func(ctx context.Context) (string, error) {
			var kept beginning
			err := runShell(ctx, line, &kept)
			return string(kept), err
		},
	})
}

func runShell(ctx context.Context, line string, out io.Writer) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line) //nolint:gosec // running the user's command is the point
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, out, 100*time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) { // which only means that it left something running
		return err
	}
	return nil
}

// beginning keeps the first maxToolOutput bytes written to it.
type beginning []byte

func (b *beginning) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxToolOutput-len(*b))]...)
	return len(data), nil
}

// writeFile never replaces a file: "write README.md for me" is also a command.
func (s *session) writeFile(argument string) error {
	path, content, _ := strings.Cut(argument, " ")
	cwd, _ := os.Getwd()
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, path)
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil { // a link may lead out of the project
		path = filepath.Join(dir, filepath.Base(path))
	}
	inside := s.policy().Editable(cwd, path)
	rule := "Write"
	if !inside {
		rule += " " + path
	}
	return s.use(toolCall{
		name: "Write", kind: event.ToolEdit, subject: path,
		input: object{"file_path": path, "content": content}, edits: []event.Edit{{Path: path, New: content}},
		rule: rule, builtIn: true, approved: inside && s.policy().Edits,
		do: func(context.Context) (string, error) {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return "", err
			}
			_, err = file.WriteString(content)
			return path, errors.Join(err, file.Close())
		},
	})
}
