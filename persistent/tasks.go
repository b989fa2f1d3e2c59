package persistent

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
)

// taskStopTimeout is how long a client waits for an agent to end one task.
const taskStopTimeout = 10 * time.Second

// StopTask ends one of a session's background tasks or timers. One that has ended already is no error.
func (m *Manager) StopTask(ctx context.Context, id, taskID string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, taskStopTimeout,
		fault.New(fault.Unavailable, "task_not_stopped", "the agent has not ended the task yet; stopping the block ends it for certain"))
	defer cancel()
	return m.ask(ctx, id, func(o *owner) (condition, error) {
		if o.process == nil || !o.pump.HasTask(taskID) {
			return nil, nil
		}
		if !o.pump.StopTask(taskID) && !o.pump.Ending() {
			return nil, fault.New(fault.Invalid, event.CodeUnsupported, "this agent cannot stop one task; stop the block instead")
		}
		pump, gone := o.pump, o.processGone()
		return func() bool { return !pump.HasTask(taskID) || gone() }, nil
	})
}

// cancelTasks is a cancel for a session that only waits for its background tasks. Timers stay.
func (o *owner) cancelTasks() condition {
	tasks, pump, gone := o.pump.RunningTasks(), o.pump, o.processGone()
	asked := len(tasks) > 0
	for _, id := range tasks {
		asked = pump.StopTask(id) && asked
	}
	if !asked {
		o.endWithTasks()
		return gone
	}
	o.tasksEndBy = time.Now().Add(cancelGrace)
	return func() bool { return !slices.ContainsFunc(tasks, pump.HasTask) || gone() }
}

// enforceTaskCancel ends the process of an agent that does not end its tasks.
func (o *owner) enforceTaskCancel() {
	switch {
	case o.tasksEndBy.IsZero():
	case len(o.pump.RunningTasks()) == 0:
		o.tasksEndBy = time.Time{}
	case time.Now().Before(o.tasksEndBy):
		o.wakeAt(o.tasksEndBy)
	default:
		o.endWithTasks()
	}
}

func (o *owner) endWithTasks() {
	o.pump.Stop(agent.Cancelled(), stopGrace)
	o.followProcess()
}
