// Package agenttest drives an agent.Protocol in tests, and records what it does.
package agenttest

import (
	"encoding/json"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Recorder is an agent.Sink that keeps all that it is given.
type Recorder struct {
	Calls []string // the name of every call, in order

	Written     []string
	InputClosed bool
	Sessions    []string // without immediate repeats
	Rejections  int
	Reported    []agent.Task // every report, in order
	TaskOutputs map[string]string
	Checklist   []event.Todo
	Took        []string // the ids of messages
	Events      []event.Event
	Streamed    map[string]string // all the deltas of each item
	Unfinished  []string          // items with deltas, and neither an event nor a discard
	Requests    []agent.Request
	Withdrawn   []string
	Begun       int
	SpentSoFar  event.Spend
	Ends        []agent.TurnEnd
	Delays      []event.Reason
	Windows     []event.Window // every report, in order
	Tasks       int
	Fill        event.ContextFill
	Menu        agent.Menu
	Modes       []agent.Mode
	Memo        json.RawMessage
}

var _ agent.Sink = (*Recorder)(nil)

// OfType returns the events of one type.
func (r *Recorder) OfType(kind event.Type) []event.Event {
	return slices.DeleteFunc(slices.Clone(r.Events), func(ev event.Event) bool { return ev.Type != kind })
}

// Texts returns the text of each event of one type.
func (r *Recorder) Texts(kind event.Type) []string {
	var texts []string
	for _, ev := range r.OfType(kind) {
		texts = append(texts, ev.Text.String())
	}
	return texts
}

// SessionID returns the latest session id, if there is one.
func (r *Recorder) SessionID() string {
	if len(r.Sessions) == 0 {
		return ""
	}
	return r.Sessions[len(r.Sessions)-1]
}

func (r *Recorder) called(name string) { r.Calls = append(r.Calls, name) }

func (r *Recorder) settle(item string) {
	r.Unfinished = slices.DeleteFunc(r.Unfinished, func(open string) bool { return open == item })
}

// Write implements agent.Sink.
func (r *Recorder) Write(data []byte) { r.called("Write"); r.Written = append(r.Written, string(data)) }

// CloseInput implements agent.Sink.
func (r *Recorder) CloseInput() { r.called("CloseInput"); r.InputClosed = true }

// Session implements agent.Sink.
func (r *Recorder) Session(id string) {
	r.called("Session")
	r.Sessions = slices.Compact(append(r.Sessions, id))
}

// RejectResume implements agent.Sink.
func (r *Recorder) RejectResume() { r.called("RejectResume"); r.Rejections++ }

// Event implements agent.Sink.
func (r *Recorder) Event(ev event.Event) {
	r.called("Event")
	r.Events = append(r.Events, ev)
	r.settle(ev.Item)
}

// Delta implements agent.Sink.
func (r *Recorder) Delta(_ event.Type, item, text string) {
	r.called("Delta")
	if r.Streamed == nil {
		r.Streamed = map[string]string{}
	}
	if !slices.Contains(r.Unfinished, item) {
		r.Unfinished = append(r.Unfinished, item)
	}
	r.Streamed[item] += text
}

// Discard implements agent.Sink.
func (r *Recorder) Discard(item string) { r.called("Discard"); r.settle(item) }

// Ask implements agent.Sink.
func (r *Recorder) Ask(request agent.Request) {
	r.called("Ask")
	r.Requests = append(r.Requests, request)
}

// Linked implements agent.Sink, for the files of this machine.
func (r *Recorder) Linked(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Readlink(path)
		return err == nil
	})
}

// Withdraw implements agent.Sink.
func (r *Recorder) Withdraw(id string) { r.called("Withdraw"); r.Withdrawn = append(r.Withdrawn, id) }

// BeginTurn implements agent.Sink.
func (r *Recorder) BeginTurn() { r.called("BeginTurn"); r.Begun++ }

// Taken implements agent.Sink.
func (r *Recorder) Taken(messageID string) { r.called("Taken"); r.Took = append(r.Took, messageID) }

// Spent implements agent.Sink.
func (r *Recorder) Spent(spend event.Spend) { r.called("Spent"); r.SpentSoFar = maps.Clone(spend) }

// EndTurn implements agent.Sink.
func (r *Recorder) EndTurn(end agent.TurnEnd) { r.called("EndTurn"); r.Ends = append(r.Ends, end) }

// Limits implements agent.Sink.
func (r *Recorder) Limits(windows []event.Window) {
	r.called("Limits")
	r.Windows = append(r.Windows, windows...)
}

// Delayed implements agent.Sink.
func (r *Recorder) Delayed(reason event.Reason) {
	r.called("Delayed")
	r.Delays = append(r.Delays, reason)
}

// Background implements agent.Sink.
func (r *Recorder) Background(tasks int) { r.called("Background"); r.Tasks = tasks }

// Task implements agent.Sink.
func (r *Recorder) Task(task agent.Task) { r.called("Task"); r.Reported = append(r.Reported, task) }

// TaskOutput implements agent.Sink.
func (r *Recorder) TaskOutput(taskID, text string) {
	r.called("TaskOutput")
	if r.TaskOutputs == nil {
		r.TaskOutputs = map[string]string{}
	}
	r.TaskOutputs[taskID] += text
}

// Todos implements agent.Sink.
func (r *Recorder) Todos(todos []event.Todo) { r.called("Todos"); r.Checklist = todos }

// Context implements agent.Sink.
func (r *Recorder) Context(fill event.ContextFill) { r.called("Context"); r.Fill = fill }

// Offer implements agent.Sink.
func (r *Recorder) Offer(menu agent.Menu) { r.called("Offer"); r.Menu = menu }

// ModeChanged implements agent.Sink.
func (r *Recorder) ModeChanged(mode agent.Mode) {
	r.called("ModeChanged")
	r.Modes = append(r.Modes, mode)
}

// Remember implements agent.Sink.
func (r *Recorder) Remember(memo json.RawMessage) { r.called("Remember"); r.Memo = memo }
