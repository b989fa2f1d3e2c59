package claude

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

const maxDescription = 300

// The CLI gives these only in words: the first to every version's model, the second in a task's summary.
var (
	outputFile = regexp.MustCompile(`Output is being written to: (/.+?/(\w+)\.output)`)
	exitCode   = regexp.MustCompile(`exit code (\d+)\)?$`)
)

// job is a background command or subagent that has not ended.
type job struct {
	agent.Task
	CallID string `json:"CallID,omitempty"` // of the call that began it
	// Unlisted says that the CLI no longer lists it, and has yet to say how it ended.
	Unlisted bool `json:"Unlisted,omitempty"`
}

func (p *protocol) findJob(id string) int {
	return slices.IndexFunc(p.Jobs, func(j job) bool { return j.ID == id })
}

// tasksChanged handles the list of all that runs in the background.
func (p *protocol) tasksChanged(out agent.Sink, list []gjson.Result) {
	list = slices.DeleteFunc(list, func(task gjson.Result) bool { return task.Get("ambient").Bool() })
	for i := range p.Jobs {
		p.Jobs[i].Unlisted = true
	}
	for _, task := range list {
		id := strings.Clone(task.Get("task_id").Str)
		if i := p.findJob(id); i >= 0 {
			p.Jobs[i].Unlisted = false
			continue
		}
		kinds := map[string]string{"local_bash": event.TaskCommand, "local_agent": event.TaskAgent, "remote_agent": event.TaskAgent}
		begun := agent.Task{Task: event.Task{
			ID: id, Kind: cmp.Or(kinds[task.Get("task_type").Str], event.TaskOther), Status: event.TaskRunning,
			Description: event.Headline(task.Get("description").Str, maxDescription),
		}}
		p.Jobs = append(p.Jobs, job{Task: begun})
		out.Task(begun)
	}
	p.setTasks(out, len(list), p.Tasks.Finished || len(list) < p.Tasks.Running)
}

func (p *protocol) taskStarted(frame gjson.Result) {
	if i := p.findJob(frame.Get("task_id").Str); i >= 0 {
		p.Jobs[i].CallID = strings.Clone(frame.Get("tool_use_id").Str)
	}
}

// findOutputFile looks in a call's result for where a background command writes.
func (p *protocol) findOutputFile(out agent.Sink, result event.Event) {
	if len(p.Jobs) == 0 || !bytes.Contains(result.Output, []byte(".output")) {
		return
	}
	found := outputFile.FindStringSubmatch(gjson.ParseBytes(result.Output).Str)
	if found == nil {
		return
	}
	if i := p.findJob(found[2]); i >= 0 && p.Jobs[i].OutputFile == "" {
		p.Jobs[i].OutputFile = strings.Clone(found[1])
		out.Task(p.Jobs[i].Task)
	}
}

// relayWords makes what a background subagent says and does its task's output. Its own file is a transcript in JSON.
func (p *protocol) relayWords(out agent.Sink, ev event.Event) {
	i := slices.IndexFunc(p.Jobs, func(j job) bool { return j.CallID == ev.ParentCallID })
	switch {
	case i < 0:
	case ev.Type == event.TypeText:
		out.TaskOutput(p.Jobs[i].ID, ev.Text.String()+"\n")
	case ev.Type == event.TypeToolCall:
		out.TaskOutput(p.Jobs[i].ID, event.Headline("> "+ev.Name+" "+ev.Subject, maxDescription)+"\n")
	}
}

func (p *protocol) taskEnded(out agent.Sink, frame gjson.Result) {
	i := p.findJob(frame.Get("task_id").Str)
	if i < 0 {
		return
	}
	ended := p.Jobs[i].Task
	p.Jobs = slices.Delete(p.Jobs, i, i+1)
	statuses := map[string]string{"completed": event.TaskCompleted, "stopped": event.TaskStopped}
	ended.Status = cmp.Or(statuses[frame.Get("status").Str], event.TaskFailed)
	if ended.Kind != event.TaskAgent {
		ended.OutputFile = cmp.Or(strings.Clone(frame.Get("output_file").Str), ended.OutputFile)
	}
	if found := exitCode.FindStringSubmatch(frame.Get("summary").Str); found != nil && ended.Kind == event.TaskCommand {
		if code, err := strconv.Atoi(found[1]); err == nil {
			ended.ExitCode = &code
		}
	}
	out.Task(ended)
}

// settleJobs ends those that left the list without a word, once the CLI has no more to say.
func (p *protocol) settleJobs(out agent.Sink) {
	for _, j := range p.Jobs {
		if j.Unlisted {
			j.Status = event.TaskStopped
			out.Task(j.Task)
		}
	}
	p.Jobs = slices.DeleteFunc(p.Jobs, func(j job) bool { return j.Unlisted })
}

// StopTask implements agent.TaskStopper.
func (p *protocol) StopTask(out agent.Sink, taskID string) {
	if p.findJob(taskID) >= 0 {
		p.request(out, object{"subtype": "stop_task", "task_id": taskID})
		return
	}
	p.stopTimer(out, taskID)
}
