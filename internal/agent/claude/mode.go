package claude

import (
	"slices"

	"github.com/belay/belay/internal/agent"
)

const refusedInPlan = "Nothing may be changed in plan mode. Propose a plan instead."

// pauseBeforeCalls returns a hook that does nothing. While the CLI waits for it, it reads its input. Otherwise it may
// judge a call by its old mode, with the new one still unread. A hook that Belay answered would stop an agent whose server is away.
func pauseBeforeCalls() object {
	return object{"PreToolUse": []object{{"hooks": []object{{"type": "command", "command": "exit 0"}}}}}
}

// SwitchMode implements agent.ModeSwitcher. Belay's own answers follow the new mode at once, and the CLI's before its next call.
func (p *protocol) SwitchMode(out agent.Sink, mode agent.Mode) bool {
	unasked := p.Settings.PermissionMode != agent.ModeDefault
	if !p.canEnter(mode) || unasked && !p.Pauses {
		return false
	}
	p.setMode(out, mode)
	if mode == agent.ModePlan {
		for _, id := range slices.Clone(p.Changes) {
			if _, unseen := p.Previews[id]; !unseen {
				out.Withdraw(id)
			}
			p.forgetRequest(id)
			respond(out, id, denial(refusedInPlan))
		}
	}
	return true
}

// canEnter reports whether this process, as it was launched, would keep to a mode.
func (p *protocol) canEnter(mode agent.Mode) bool {
	switch mode {
	case agent.ModeBypass:
		return p.MayBypass
	case agent.ModeAcceptEdits:
		return !p.MayBypass // it would lack the rules of flagSettings
	case agent.ModePlan:
		return !p.MayBypass && !p.AllowsChanges // it would obey those rules, and may go on bypassing
	default:
		return true
	}
}

func (p *protocol) setMode(out agent.Sink, mode agent.Mode) {
	p.Settings.PermissionMode = mode
	p.fitRulesToMode(out)
	p.Switching++
	p.request(out, object{"subtype": "set_permission_mode", "mode": modeName(mode)})
}
