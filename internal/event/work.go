package event

// Todo is one entry in an agent's checklist.
type Todo struct {
	Text   string `json:"text"`
	Status string `json:"status" enum:"pending,in_progress,completed"`
}

// The statuses of a Todo.
const (
	TodoPending    = "pending"
	TodoInProgress = "in_progress"
	TodoCompleted  = "completed"
)

// Task is something that an agent has set going, which may outlast its turn.
type Task struct {
	ID          string `json:"id"`
	Kind        string `json:"kind" enum:"command,agent,timer,other"`
	Description string `json:"description"`
	Status      string `json:"status" enum:"running,pending,completed,failed,stopped,lost" doc:"pending is a timer that has yet to fire. lost ended with the agent's process."`
	ExitCode    *int   `json:"exit_code" doc:"Of a command that has ended, if the agent said."`
	CallID      string `json:"call_id,omitempty" doc:"The tool call that has no result until the task ends, if any."`
	Cut         bool   `json:"cut,omitempty" doc:"It was lost with the latest of the block's processes to end."`
}

// The kinds of Task.
const (
	TaskCommand = "command"
	TaskAgent   = "agent"
	TaskTimer   = "timer"
	TaskOther   = "other"
)

// The statuses of a Task.
const (
	TaskRunning   = "running"
	TaskPending   = "pending"
	TaskCompleted = "completed"
	TaskFailed    = "failed"
	TaskStopped   = "stopped"
	TaskLost      = "lost"
)

// Unfinished reports whether the task still needs the agent's process.
func (t Task) Unfinished() bool { return t.Status == TaskRunning || t.Status == TaskPending }

// ToolKind says what a tool call does, whatever its CLI calls the tool.
type ToolKind string

// The kinds of tool call, each with what its subject is.
const (
	ToolCommand  ToolKind = "command"  // the command line
	ToolRead     ToolKind = "read"     // a path
	ToolEdit     ToolKind = "edit"     // a path, or several with commas
	ToolSearch   ToolKind = "search"   // a pattern or a query
	ToolFetch    ToolKind = "fetch"    // a URL
	ToolSubagent ToolKind = "subagent" // the task, in a few words
	ToolPlan     ToolKind = "plan"     // a plan's title, or a checklist's progress
	ToolTimer    ToolKind = "timer"    // what is done to a timer, in words
	ToolOther    ToolKind = "other"    // whatever tells one call from another, if anything
)
