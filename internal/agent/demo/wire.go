// Package demo is an agent that needs nothing installed and is no model: it
// obeys a few plain commands. It is a real subprocess, Belay's own binary again,
// so everything around it works as it does for any other agent. The package has
// both ends: Main is the process, and Driver speaks to it.
package demo

import (
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Subcommand is the argument that makes Belay's binary call Main.
const Subcommand = "demo-agent"

// unknownSession begins the line on stderr that rejects a resume.
const unknownSession = "No conversation found with session ID: "

// TurnUsage is the made-up amount that every turn reports. It has no cost.
func TurnUsage() event.Usage { return event.Usage{InputTokens: 100, OutputTokens: 20} }

// input is a line of stdin. One of its fields is set; in the first line it is Launch.
type input struct {
	Launch   *agent.Launch   `json:"launch,omitempty"`
	Settings *agent.Settings `json:"settings,omitempty"`
	Message  *message        `json:"message,omitempty"`
	Answer   *agent.Answer   `json:"answer,omitempty"` // to the one request that is open
	Cancel   bool            `json:"cancel,omitempty"`
	Mode     agent.Mode      `json:"mode,omitempty"`
	StopTask string          `json:"stop_task,omitempty"`
}

type message struct {
	Text   string   `json:"text"`
	Images int      `json:"images,omitempty"`
	Files  []string `json:"files,omitempty"` // their paths
}

// output is a line of stdout. One of its fields is set.
type output struct {
	Session string         `json:"session,omitempty"`
	Taken   bool           `json:"taken,omitempty"` // the oldest message that was not yet
	Delta   *delta         `json:"delta,omitempty"`
	Event   *event.Event   `json:"event,omitempty"`
	Request *agent.Request `json:"request,omitempty"`
	Mode    agent.Mode     `json:"mode,omitempty"`
	End     *ending        `json:"end,omitempty"`

	Begin      bool         `json:"begin,omitempty"` // a turn that no message started
	Todos      []event.Todo `json:"todos,omitempty"`
	Task       *agent.Task  `json:"task,omitempty"`
	Printed    *printed     `json:"printed,omitempty"`
	Background *int         `json:"background,omitempty"`
}

// printed is some output of a task.
type printed struct {
	TaskID string `json:"task_id"`
	Text   string `json:"text"`
}

type delta struct {
	Kind event.Type `json:"kind"`
	Item string     `json:"item"`
	Text string     `json:"text"`
}

type ending struct {
	Result event.Result `json:"result"`
	Spend  event.Spend  `json:"spend"`
	// Messages is how many it answers, of those not yet answered.
	Messages int `json:"messages"`
}
