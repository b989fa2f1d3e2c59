package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// helperModel is the name under which the built-in subagent's tokens are counted.
const helperModel = "demo-small"

// task is a background command or a timer that is unfinished.
type task struct {
	event.Task
	stop context.CancelFunc
}

// news is what a task's goroutine tells the session: some output, or else its end.
type news struct {
	taskID string
	output string
	err    error
}

// taskWriter passes on what a background command prints.
type taskWriter struct {
	taskID string
	news   chan<- news
}

func (w taskWriter) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.news <- news{taskID: w.taskID, output: string(data)}
	}
	return len(data), nil
}

func (s *session) background(line string) error {
	return s.use(toolCall{
		name: "Bash", kind: event.ToolCommand, subject: line, input: object{"command": line, "run_in_background": true},
		rule: "Bash " + line, builtIn: true, approved: s.policy().AllowsCommand(line),
		begin: func() string {
			return s.start(event.Task{Kind: event.TaskCommand, Description: line, Status: event.TaskRunning}, func(ctx context.Context, id string) error {
				return runShell(ctx, line, taskWriter{id, s.news})
			})
		},
	})
}

func (s *session) timer(argument string) error {
	delay, err := time.ParseDuration(argument)
	if err != nil {
		return s.say("A timer needs a duration, as in `timer 30s`.")
	}
	return s.use(toolCall{
		name: "Timer", kind: event.ToolOther, subject: argument, input: object{"delay": argument}, approved: true,
		begin: func() string {
			return s.start(event.Task{Kind: event.TaskTimer, Description: "Wake up after " + argument, Status: event.TaskPending}, func(ctx context.Context, _ string) error {
				select {
				case <-time.After(delay):
				case <-ctx.Done():
				}
				return nil
			})
		},
	})
}

// start sets a task going, and returns its id.
func (s *session) start(shown event.Task, work func(ctx context.Context, id string) error) string {
	shown.ID = s.newID("task")
	ctx, stop := context.WithCancel(context.Background())
	s.tasks[shown.ID] = task{shown, stop}
	s.emit(output{Task: &agent.Task{Task: shown}})
	s.countTasks()
	go func() {
		defer stop()
		err := work(ctx, shown.ID)
		s.news <- news{taskID: shown.ID, err: cmp.Or(ctx.Err(), err)}
	}()
	return shown.ID
}

// hear reports a task's news. One that ended of itself is owed a turn.
func (s *session) hear(n news) {
	if n.output != "" {
		s.emit(output{Printed: &printed{TaskID: n.taskID, Text: n.output}})
		return
	}
	ended := s.tasks[n.taskID].Task
	delete(s.tasks, n.taskID)
	var exit *exec.ExitError
	switch {
	case errors.Is(n.err, context.Canceled):
		ended.Status = event.TaskStopped
	case errors.As(n.err, &exit):
		ended.Status, ended.ExitCode = event.TaskFailed, new(exit.ExitCode())
	case n.err != nil:
		ended.Status = event.TaskFailed
	case ended.Kind == event.TaskCommand:
		ended.Status, ended.ExitCode = event.TaskCompleted, new(0)
	default:
		ended.Status = event.TaskCompleted
	}
	if ended.Status != event.TaskStopped {
		s.untold = append(s.untold, ended)
	}
	if ended.Kind == event.TaskTimer && ended.Status == event.TaskCompleted {
		return // until its turn begins, it must keep the process
	}
	s.emit(output{Task: &agent.Task{Task: ended}})
	s.countTasks()
}

func (s *session) countTasks() {
	n := 0
	for _, t := range s.tasks {
		if t.Kind != event.TaskTimer {
			n++
		}
	}
	if slices.ContainsFunc(s.untold, func(t event.Task) bool { return t.Kind != event.TaskTimer }) {
		n++
	}
	s.emit(output{Background: &n})
}

// tell begins a turn that nobody asked for, about the tasks that have ended.
func (s *session) tell() error {
	s.emit(output{Begin: true})
	var sentences []string
	for _, ended := range s.untold {
		if ended.Kind == event.TaskTimer {
			s.emit(output{Task: &agent.Task{Task: ended}})
			sentences = append(sentences, "The timer has fired.")
		} else {
			sentences = append(sentences, "The background command has "+ended.Status+".")
		}
	}
	s.untold = nil
	s.countTasks()
	return s.say(strings.Join(sentences, " "))
}

// stopTasks ends every task, and waits for them.
func (s *session) stopTasks() {
	for _, t := range s.tasks {
		t.stop()
	}
	for len(s.tasks) > 0 {
		if n := <-s.news; n.output == "" {
			delete(s.tasks, n.taskID)
		}
	}
}

func (s *session) todo(list string) error {
	s.todos = nil
	for text := range strings.SplitSeq(cmp.Or(list, "Check the knot, Take in the slack, Climb"), ",") {
		s.todos = append(s.todos, event.Todo{Text: strings.TrimSpace(text), Status: event.TodoPending})
	}
	return s.tick("")
}

// tick completes the entry that is in progress, and begins the next.
func (s *session) tick(string) error {
	if len(s.todos) == 0 {
		return s.say("I have no checklist. Make one with `todo`.")
	}
	s.todos = slices.Clone(s.todos)
	for i := range s.todos {
		if s.todos[i].Status == event.TodoPending {
			s.todos[i].Status = event.TodoInProgress
			break
		}
		s.todos[i].Status = event.TodoCompleted
	}
	return s.use(toolCall{
		name: "Checklist", kind: event.ToolPlan, subject: wire.Progress(s.todos), input: object{"todos": s.todos}, approved: true,
		begin: func() string {
			s.emit(output{Todos: s.todos})
			return ""
		},
	})
}

// explore plays a built-in subagent, which only looks at the working directory.
func (s *session) explore(topic string) error {
	topic = cmp.Or(topic, "the project")
	call, look := "call_"+rand.Text(), "call_"+rand.Text()
	files, _ := filepath.Glob("*") // the pattern is valid
	names := event.Clip(strings.Join(files, "\n"), maxToolOutput)
	found := "I looked for " + topic + ", and understood none of it."
	s.spend[helperModel] = s.spend[helperModel].Plus(TurnUsage())
	for _, ev := range []event.Event{
		{Type: event.TypeToolCall, CallID: call, Name: "Explore", ToolKind: event.ToolSubagent, Subject: topic, Input: event.JSON(object{"topic": topic})},
		{Type: event.TypeToolCall, ParentCallID: call, CallID: look, Name: "List", ToolKind: event.ToolRead, Subject: ".", Input: event.JSON(object{"path": "."})},
		{Type: event.TypeToolResult, ParentCallID: call, CallID: look, Output: event.JSON(names)},
		{Type: event.TypeText, ParentCallID: call, Text: event.TextOf(found)},
		{Type: event.TypeToolResult, CallID: call, Output: event.JSON(found)},
	} {
		if err := s.record(ev); err != nil {
			return err
		}
		if err := s.pause(wordPause); err != nil {
			return err
		}
	}
	return s.say("My subagent is done.")
}
