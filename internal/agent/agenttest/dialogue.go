package agenttest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Dialogue drives a started Protocol, and records what it does. Beside it runs
// a twin that is saved as JSON and restored before every step, and the test
// fails if the two ever act differently. Ids that a protocol makes up must
// therefore come from its state, and not from chance.
type Dialogue struct {
	Recorder
	Invocation agent.Invocation
	// Unknown holds the lines that the protocol did not understand.
	Unknown []proc.Line

	t        testing.TB
	driver   agent.Driver
	launch   agent.Launch
	protocol agent.Protocol
	saved    []byte
	twin     Recorder
}

// Start prepares and starts a protocol.
func Start(t testing.TB, driver agent.Driver, launch agent.Launch) *Dialogue {
	t.Helper()
	d := &Dialogue{t: t, driver: driver, launch: launch}
	var err error
	d.Invocation, d.protocol, err = driver.Prepare(launch)
	require.NoError(t, err)
	d.saved, err = json.Marshal(d.protocol)
	require.NoError(t, err)
	d.do(agent.Protocol.Start)
	return d
}

// Send calls Protocol.Send.
func (d *Dialogue) Send(message agent.Message) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) { p.Send(out, message) })
}

// Cancel calls Protocol.Cancel.
func (d *Dialogue) Cancel() {
	d.t.Helper()
	d.do(agent.Protocol.Cancel)
}

// Answer calls Protocol.Answer.
func (d *Dialogue) Answer(requestID string, answer agent.Answer) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) { p.Answer(out, requestID, answer) })
}

// Apply calls Protocol.Apply.
func (d *Dialogue) Apply(settings agent.Settings) (applied bool) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) { applied = p.Apply(out, settings) })
	return applied
}

// SwitchMode calls ModeSwitcher.SwitchMode.
func (d *Dialogue) SwitchMode(mode agent.Mode) (switched bool) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) {
		switcher, can := p.(agent.ModeSwitcher)
		switched = can && switcher.SwitchMode(out, mode)
	})
	return switched
}

// StopTask calls TaskStopper.StopTask.
func (d *Dialogue) StopTask(taskID string) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) {
		stopper, can := p.(agent.TaskStopper)
		require.True(d.t, can, "the protocol cannot stop a task")
		stopper.StopTask(out, taskID)
	})
}

// Line calls Protocol.Line.
func (d *Dialogue) Line(line proc.Line) (understood bool) {
	d.t.Helper()
	if line.Stderr {
		line.Text = d.launch.Sanitise(line.Text)
	}
	d.do(func(p agent.Protocol, out agent.Sink) { understood = p.Line(out, line) })
	if !understood {
		d.Unknown = append(d.Unknown, line)
	}
	return understood
}

// Stdout gives the protocol lines of standard output.
func (d *Dialogue) Stdout(lines ...string) {
	d.t.Helper()
	for _, text := range lines {
		d.Line(proc.Line{Text: text})
	}
}

// Stderr gives the protocol lines of standard error.
func (d *Dialogue) Stderr(lines ...string) {
	d.t.Helper()
	for _, text := range lines {
		d.Line(proc.Line{Text: text, Stderr: true})
	}
}

// Exited calls Protocol.Exited.
func (d *Dialogue) Exited(exit proc.Exit) {
	d.t.Helper()
	d.do(func(p agent.Protocol, out agent.Sink) { p.Exited(out, exit) })
}

// SavedSize returns the size of the protocol as it was last saved.
func (d *Dialogue) SavedSize() int { return len(d.saved) }

func (d *Dialogue) do(step func(agent.Protocol, agent.Sink)) {
	d.t.Helper()
	_, twin, err := d.driver.Prepare(d.launch)
	require.NoError(d.t, err)
	require.NoError(d.t, json.Unmarshal(d.saved, twin))
	step(twin, &d.twin)
	d.saved = event.JSON(twin)
	require.NotEqual(d.t, "null", string(d.saved), "the protocol cannot be saved")

	step(d.protocol, &d.Recorder)
	require.Equal(d.t, d.timeless(), d.twin.timeless(), "the protocol acts differently once saved and restored")
}

// timeless returns what was recorded, less the times that may come from a clock.
func (r *Recorder) timeless() Recorder {
	c := *r
	c.Delays, c.Ends = nil, nil
	for _, delay := range r.Delays {
		delay.Until = nil
		c.Delays = append(c.Delays, delay)
	}
	for _, end := range r.Ends {
		if end.Error != nil {
			end.Error = new(*end.Error)
			end.Error.Until = nil
		}
		c.Ends = append(c.Ends, end)
	}
	return c
}

// Fixture returns the lines of a file.
func Fixture(t testing.TB, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}
