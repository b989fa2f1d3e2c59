package turn

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/event"
)

// Cancel asks the agent to end its turn, which then has this result unless it had already succeeded.
func (p *Pump) Cancel(result event.Result) {
	p.act(func(s sink) {
		p.state.Override = &result
		p.protocol.Cancel(s)
	})
}

// Terminate ends the process, giving it grace to save. A turn under way gets this result.
func (p *Pump) Terminate(result event.Result, grace time.Duration) {
	p.state.Override, p.state.Ending = &result, true
	p.process.Terminate(grace)
	if p.process.Durable() {
		p.Save() // its host may be silent, so that the next server has to tell it
	}
}

// Stop is Terminate for a block whose queue has been given up. If the agent holds a
// steer, the turn is only cancelled, since a signal may make it save the steer unseen.
// The owner is then to terminate it: see Stopped.
func (p *Pump) Stop(result event.Result, grace time.Duration) {
	p.state.Stopped = true
	if len(p.state.Unread) > 0 && !p.Ending() {
		p.Cancel(result)
	} else {
		p.Terminate(result, grace)
	}
}

// Stopped reports whether Stop has been called.
func (p *Pump) Stopped() bool { return p.state.Stopped }

// TerminateAgain repeats the signal of an earlier server, which may not have arrived. The result stays as that server chose it.
func (p *Pump) TerminateAgain(grace time.Duration) { p.process.Terminate(grace) }

// Kill ends the process at once. A turn under way gets this result.
func (p *Pump) Kill(result event.Result) {
	p.state.Override, p.state.Ending = &result, true
	p.process.Kill()
}

// Detach stores what has been read, and leaves a durable process to the next server.
func (p *Pump) Detach() {
	p.Save()
	_ = p.journal.sync() // after a failure the process has been killed, and the next server finds it so
	p.process.Detach()
}

// Close follows the exit. It returns what to pass to Env.Exited.
func (p *Pump) Close() End {
	if !p.state.InTurn && !p.state.Ending && !p.state.Rejected && !p.state.Unattended && !p.exit.Lost && p.exit.Code != 0 {
		p.log(event.Notice(p.describeExit("")))
	}
	p.saveDrafts()
	p.drafts.clear()
	err := p.Sync()
	if err != nil {
		p.env.Log.Error().Err(err).Str("block", p.blockID).Msg("an agent's output could not be stored")
	}
	end := EndWith(p.exitResult(err))
	end.Text, end.Denied = p.lastText.String(), p.state.Denied
	end.Unread, end.Stopped = p.state.Unread, p.state.Stopped
	return end
}

// exitResult says why a process that has exited left its turn open.
func (p *Pump) exitResult(storeErr error) event.Result {
	exit := p.exit
	switch {
	case storeErr != nil:
		return event.Failed(event.CodeStorage, "The agent was ended because its output could not be stored: %v.", storeErr)
	case p.state.Override != nil:
		return p.withStderr(*p.state.Override)
	case exit.TimedOut:
		return event.CutShort(event.StatusTimeout, "The agent ran out of time, and was killed.")
	case exit.Lost:
		return event.CutShort(event.StatusInterrupted, p.describeLoss())
	case exit.Cause != "":
		return event.Failed(event.CodeCrashed, "%s was ended: %s", p.state.Command, exit.Cause)
	default:
		return event.Failed(event.CodeCrashed, "%s", p.describeExit(" before it finished its turn"))
	}
}

// withStderr adds the last of a subagent's stderr to its failure, since its lead sees nothing else.
func (p *Pump) withStderr(result event.Result) event.Result {
	if said := strings.TrimSpace(p.state.Stderr); p.subagent && result.Status == event.StatusError &&
		result.Error != nil && !strings.Contains(result.Error.Message, said) {
		explained := *result.Error
		explained.Message += "\nOn stderr: " + said
		result.Error = &explained
	}
	return result
}

func (p *Pump) describeExit(when string) string {
	text := fmt.Sprintf("%s exited with code %d%s", p.state.Command, p.exit.Code, when)
	if p.exit.Signal != "" {
		text = fmt.Sprintf("%s was ended by %s%s", p.state.Command, p.exit.Signal, when)
	}
	if p.state.Stderr == "" {
		return text + "."
	}
	return text + ":" + p.state.Stderr
}

func (p *Pump) describeLoss() string {
	if _, err := p.env.Hosts.Host(p.worker); err != nil {
		return fmt.Sprintf("The worker %q was removed, and the agent ended with it. Add a worker of that name to go on.", p.worker)
	}
	return "The worker ended, and the agent with it."
}
