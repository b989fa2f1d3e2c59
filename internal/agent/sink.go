package agent

import (
	"encoding/json"

	"github.com/belay/belay/internal/event"
)

// Sink receives everything that a Protocol does, in order.
type Sink interface {
	// Write sends bytes to the agent's stdin, once all before it is stored.
	Write(data []byte)
	// CloseInput closes the agent's stdin.
	CloseInput()

	// Session says that the agent is ready, in the conversation with this id.
	// Repeating it is harmless; a new id replaces the last, as after /clear.
	Session(id string)
	// RejectResume says that the conversation to resume is not there, or that
	// the agent silently began another. The process is ended and ignored from here on.
	RejectResume()

	// Event stores a text, thinking, tool_call, tool_result, divider or notice event.
	// A Partial one ends an item that was cut, and gets the text of its deltas.
	Event(ev event.Event)
	// Delta extends an unfinished text or thinking item, until the Event with that item.
	// An item is unique in the process. One unfinished at the turn's end is stored as partial.
	Delta(kind event.Type, item, text string)
	// Discard forgets an unfinished item, as when the model's stream is retried.
	Discard(item string)

	// Ask opens a request to a person.
	Ask(request Request)
	// Linked reports whether any of some paths is a symbolic link on the agent's machine, or that cannot be told.
	Linked(paths []string) bool
	// Withdraw closes a request that the agent no longer waits for.
	Withdraw(requestID string)

	// BeginTurn says that a turn is under way. Only one that no Send started needs it.
	BeginTurn()
	// Taken says that a sent message has joined the model's conversation. A message that was
	// sent into a running turn, and is not taken before that turn is cut, goes back in the queue.
	Taken(messageID string)
	// Spent replaces what the running turn is known to have used so far. It
	// counts only if the turn ends without a Spend of its own. The map stays the driver's.
	Spent(spend event.Spend)
	// EndTurn ends the running turn, once, at its true end.
	EndTurn(end TurnEnd)

	// Delayed says why the turn is held up, until its next progress.
	Delayed(reason event.Reason)
	// Limits reports some of the account's usage windows. Those that it leaves out stay as they were.
	Limits(windows []event.Window)
	// Background gives the number of the agent's background tasks, which need
	// its process. A finished task counts until the turn that it causes has begun.
	Background(tasks int)
	// Task reports a background task or a timer, when it begins and whenever it changes. It is only for show,
	// but for one thing: a pending timer keeps the process. Whatever is unfinished at the exit is shown as lost.
	Task(task Task)
	// TaskOutput adds to the output of a task that has no OutputFile.
	TaskOutput(taskID, text string)
	// Todos replaces the agent's checklist.
	Todos(todos []event.Todo)
	// Context says how full the model's context is.
	Context(fill event.ContextFill)
	// Offer lists the agent's slash commands and models.
	Offer(menu Menu)
	// ModeChanged says that the agent left its permission mode, as after a plan is approved.
	ModeChanged(mode Mode)
	// Remember keeps a little state for the block's next process: see Launch.Memo.
	Remember(memo json.RawMessage)
}

// Request is something that an agent asks of a person.
type Request struct {
	ID     string            `json:"ID"` // the driver's own, unique in the process
	Kind   event.RequestKind `json:"Kind"`
	Tool   string            `json:"Tool"`
	CallID string            `json:"CallID"`
	Input  json.RawMessage   `json:"Input"`
	Edits  []event.Edit      `json:"Edits"`
	// ToolKind and Subject are as in its tool_call event.
	ToolKind event.ToolKind `json:"ToolKind,omitempty"`
	Subject  string         `json:"Subject,omitempty"`
	// Rule names what allow_always covers, such as one command or every edit.
	// Later requests with the same rule are allowed unasked. Empty covers nothing.
	Rule string `json:"Rule"`
	// Covers is the Rule as a person reads it: see Covering.
	Covers string `json:"Covers,omitempty"`
}

// Denial returns what a result lists of a request that nobody could answer.
func (r Request) Denial() event.Denial {
	return event.Denial{Tool: r.Tool, ToolKind: r.ToolKind, Subject: r.Subject, Input: r.Input}
}

// Task is some background work of an agent. Its ID is the driver's own, unique in the process.
type Task struct {
	event.Task
	// OutputFile, unless empty, is where the CLI writes the task's output.
	OutputFile string `json:"output_file,omitempty"`
}

// TurnEnd is an agent's report of a finished turn.
type TurnEnd struct {
	event.Result
	// Spend is what this turn alone used. Nil means that the agent did not say.
	Spend event.Spend `json:"Spend"`
	// Model is the model that gave the turn's last reply, which may not be the one that was asked for. Empty if unknown.
	Model string `json:"Model,omitempty"`
	// Unanswered lists sent messages that this turn did not cover, and for
	// which the agent will run another.
	Unanswered []string `json:"Unanswered"`
}

// Cancelled returns the result of a turn that ended because it was told to.
func Cancelled() event.Result {
	return event.CutShort(event.StatusCancelled, "The turn was cancelled.")
}

// Menu is what an agent offers a person to choose from.
type Menu struct {
	Commands []Choice `json:"commands" nullable:"false"`
	Models   []Choice `json:"models" nullable:"false"`
}

// Choice is a slash command, without its slash, or a model.
type Choice struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}
