package codex

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// maxEarlyOutput bounds what is kept of a command's output in case it becomes a task.
const maxEarlyOutput = 8 << 10

// terminal is a running command. One that outlives its turn is a task, under its item's id.
type terminal struct {
	Command string `json:"Command"`
	// Early is the end of what it printed before it became a task.
	Early    string `json:"Early"`
	Printed  bool   `json:"Printed"`
	Stopping bool   `json:"Stopping"`
}

func (t *terminal) task(id, status string) agent.Task {
	return agent.Task{Task: event.Task{ID: id, Kind: event.TaskCommand, Description: t.Command, Status: status, CallID: id}}
}

func (p *protocol) commandPrinted(out agent.Sink, params gjson.Result) {
	id, text := params.Get("itemId").Str, params.Get("delta").Str
	c := p.Calls[id]
	if c.Terminal == nil {
		return
	}
	c.Terminal.Printed = true
	if c.Background {
		out.TaskOutput(id, text)
		return
	}
	text = c.Terminal.Early + text
	c.Terminal.Early = strings.Clone(strings.ToValidUTF8(text[max(0, len(text)-maxEarlyOutput):], ""))
}

func (t *terminal) becomeTask(out agent.Sink, id string) {
	out.Task(t.task(id, event.TaskRunning))
	if t.Early != "" {
		out.TaskOutput(id, t.Early)
	}
	t.Early = ""
}

// endTask takes the command's completed item.
func (t *terminal) endTask(out agent.Sink, item gjson.Result) {
	task := t.task(item.Get("id").Str, event.TaskCompleted)
	if output := item.Get("aggregatedOutput").Str; !t.Printed && output != "" {
		out.TaskOutput(task.ID, output)
	}
	code := item.Get("exitCode")
	if code.Type == gjson.Number && !t.Stopping {
		task.ExitCode = new(int(code.Int()))
	}
	switch {
	case t.Stopping:
		task.Status = event.TaskStopped
	case code.Int() != 0 || item.Get("status").Str == "failed":
		task.Status = event.TaskFailed
	}
	out.Task(task)
}

// StopTask implements agent.TaskStopper. An approved command's item does not name its process, so that is looked up first.
func (p *protocol) StopTask(out agent.Sink, taskID string) {
	if c := p.Calls[taskID]; c.Background && c.Terminal != nil {
		c.Terminal.Stopping = true
		p.Conn.Call(out, "thread/backgroundTerminals/list", object{"threadId": c.Thread})
	}
}

// stopTasks ends those of the running commands that StopTask has marked. Their items then complete.
func (p *protocol) stopTasks(out agent.Sink, terminals gjson.Result) {
	for _, listed := range terminals.Array() {
		if c := p.Calls[listed.Get("itemId").Str]; c.Terminal != nil && c.Terminal.Stopping {
			p.terminate(out, c.Thread, listed)
		}
	}
}

func (p *protocol) terminate(out agent.Sink, threadID string, listed gjson.Result) {
	p.Conn.Call(out, "thread/backgroundTerminals/terminate", object{"threadId": threadID, "processId": listed.Get("processId").Str})
}
