package turn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

const (
	// maxTodos and maxTasks bound what a block's record holds. Of the tasks, the oldest that have finished go first.
	maxTodos = 100
	maxTasks = 50
	// maxLabel bounds the text of a todo, and the description of a task.
	maxLabel = 500
	// maxTaskOutput is how much of the end of a task's output is kept, or read.
	maxTaskOutput = 256 << 10
)

func (s sink) Todos(todos []event.Todo) {
	todos = slices.Clone(todos[:min(len(todos), maxTodos)])
	for i := range todos {
		todos[i].Text = event.Headline(todos[i].Text, maxLabel)
	}
	s.p.edit(func(b *blocks.Block) { b.Todos = todos })
}

// taskID returns the block's id for a driver's, which may be any text and may repeat in another process.
func (p *Pump) taskID(driverID string) string { return "task_" + blocks.Digest(p.item(driverID))[:12] }

func taskOutput(blockID, taskID string) filestore.File {
	return filestore.File{BlockID: blockID, Name: "task/" + taskID + "/output"}
}

// taskPath holds the path of a task's output on its host.
func taskPath(blockID, taskID string) filestore.File {
	return filestore.File{BlockID: blockID, Name: "task/" + taskID + "/path"}
}

// openTask is a task that is unfinished.
type openTask struct {
	DriverID string `json:"driver_id"`
	IsTimer  bool   `json:"is_timer,omitempty"`
}

func (s sink) Task(report agent.Task) {
	p, task := s.p, report.Task
	task.ID, task.Description = p.taskID(report.ID), event.Headline(task.Description, maxLabel)
	delete(p.state.Tasks, task.ID)
	if task.Unfinished() {
		if len(p.state.Tasks) == maxTasks {
			return
		}
		p.state.Tasks[task.ID] = openTask{DriverID: strings.Clone(report.ID), IsTimer: task.Kind == event.TaskTimer}
	}
	p.write(func(tx *db.Tx) error {
		if report.OutputFile != "" {
			if err := taskPath(p.blockID, task.ID).Replace(tx, []byte(report.OutputFile)); err != nil {
				return fmt.Errorf("note where a task's output is: %w", err)
			}
		}
		_, err := p.env.Blocks.Update(tx, p.blockID, func(b *blocks.Block) error { return showTask(tx, b, task) })
		return err
	})
}

func showTask(tx *db.Tx, b *blocks.Block, task event.Task) error {
	if i := findTask(b, task.ID); i >= 0 {
		b.Tasks[i] = task
		return nil
	}
	b.Tasks = append(b.Tasks, task)
	oldest := slices.IndexFunc(b.Tasks, func(t event.Task) bool { return !t.Unfinished() })
	if len(b.Tasks) <= maxTasks || oldest < 0 {
		return nil
	}
	dropped := b.Tasks[oldest].ID
	b.Tasks = slices.Delete(b.Tasks, oldest, oldest+1)
	return filestore.RemoveFiles(tx, b.ID, "task/"+dropped+"/")
}

func findTask(b *blocks.Block, id string) int {
	return slices.IndexFunc(b.Tasks, func(t event.Task) bool { return t.ID == id })
}

func (s sink) TaskOutput(driverID, text string) {
	file, added := taskOutput(s.p.blockID, s.p.taskID(driverID)), []byte(text)
	s.p.write(func(tx *db.Tx) error {
		size, err := file.Size(tx)
		if err != nil {
			return err
		}
		if size+int64(len(added)) <= 2*maxTaskOutput {
			return file.Append(tx, added)
		}
		all, err := file.ReadAll(tx)
		if err != nil {
			return err
		}
		all = append(all, added...)
		return file.Replace(tx, all[len(all)-maxTaskOutput:])
	})
}

// endTasks marks the tasks that went with a block's process, and says so of each timer that nobody stopped.
func (e *Env) endTasks(tx *db.Tx, b *blocks.Block, stopped bool) error {
	for i, task := range b.Tasks {
		b.Tasks[i].Cut = task.Unfinished() && !stopped
		if !task.Unfinished() {
			continue
		}
		if stopped {
			b.Tasks[i].Status = event.TaskStopped
			continue
		}
		b.Tasks[i].Status = event.TaskLost
		if task.Kind != event.TaskTimer {
			continue
		}
		if _, err := e.Files.Append(tx, b.ID, event.Notice("A timer ended with the agent's process, and will not fire unless the agent sets it again: "+task.Description)); err != nil {
			return fmt.Errorf("log a lost timer: %w", err)
		}
	}
	return nil
}

// HasTimer reports whether the agent has a timer that is yet to fire.
func (p *Pump) HasTimer() bool {
	for _, task := range p.state.Tasks {
		if task.IsTimer {
			return true
		}
	}
	return false
}

// HasTask reports whether a task is unfinished.
func (p *Pump) HasTask(taskID string) bool {
	_, open := p.state.Tasks[taskID]
	return open
}

// RunningTasks returns the unfinished tasks that are no timers.
func (p *Pump) RunningTasks() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.state.Tasks)), func(id string) bool { return p.state.Tasks[id].IsTimer })
}

// StopTask asks the agent to end a task, and reports whether it could be asked.
func (p *Pump) StopTask(taskID string) bool {
	stopper, canStop := p.protocol.(agent.TaskStopper)
	task, open := p.state.Tasks[taskID]
	if !canStop || !open || p.Ending() {
		return false
	}
	p.act(func(s sink) { stopper.StopTask(s, task.DriverID) })
	return true
}

// FindTask returns one of a block's tasks.
func FindTask(b *blocks.Block, taskID string) (event.Task, error) {
	i := findTask(b, taskID)
	if i < 0 {
		return event.Task{}, fault.New(fault.NotFound, "not_found", "no task %q in block %q", taskID, b.ID)
	}
	return b.Tasks[i], nil
}

// TaskOutput is what a task has printed.
type TaskOutput struct {
	Output    string `json:"output" doc:"Its last 256 KiB."`
	Truncated bool   `json:"truncated"`
}

// ReadTask returns the output of one of a block's tasks.
func (e *Env) ReadTask(ctx context.Context, b *blocks.Block, taskID string) (TaskOutput, error) {
	if _, err := FindTask(b, taskID); err != nil {
		return TaskOutput{}, err
	}
	path, err := taskPath(b.ID, taskID).ReadAll(e.DB.Read)
	var data []byte
	if err == nil && len(path) > 0 {
		data, err = e.readEnd(ctx, b.Worker, string(path), maxTaskOutput+1)
	} else if err == nil {
		data, err = taskOutput(b.ID, taskID).ReadAll(e.DB.Read)
	}
	if err != nil {
		return TaskOutput{}, fmt.Errorf("read the output of %s: %w", taskID, err)
	}
	skipped := max(0, len(data)-maxTaskOutput)
	return TaskOutput{Output: strings.ToValidUTF8(string(data[skipped:]), "\uFFFD"), Truncated: skipped > 0}, nil
}

// readEnd takes a file that is not there for an empty one: the CLI has yet to write it, or has removed it.
func (e *Env) readEnd(ctx context.Context, worker, path string, limit int) ([]byte, error) {
	host, err := e.Hosts.Host(worker)
	if err != nil {
		return nil, err
	}
	file, err := host.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && file.Size == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return host.ReadAt(ctx, path, max(0, file.Size-int64(limit)), limit)
}
