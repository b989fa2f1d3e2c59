package claude

import (
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// overflow is a message that did not fit in the model's context, even after compaction.
// The CLI would keep it, and fail on every later one. So it is taken back, and they wait.
type overflow struct {
	UUID  string `json:"UUID"`
	Asked bool   `json:"Asked"`
	// Replaced says that it was refused for its PDFs, and that its fallback follows.
	Replaced bool `json:"Replaced,omitempty"`
}

// noteOverflow is called once a turn has ended, with the first message that it covered.
func (p *protocol) noteOverflow(out agent.Sink, end agent.TurnEnd, uuid string) {
	unanswerable := end.Error != nil && end.Error.Code == event.CodePromptTooLong && end.Model == ""
	if !unanswerable || p.OneShot || len(p.Pending) > 0 {
		return
	}
	p.Overflow = &overflow{UUID: uuid}
	p.takeBackSoon(out)
}

// takeBackSoon waits for the CLI to wind up the turn, as it refuses until then. It says when, unless a task keeps it busy.
func (p *protocol) takeBackSoon(out agent.Sink) {
	if !p.SendsStates || p.Tasks.Running > 0 {
		p.takeBack(out)
	}
}

func (p *protocol) takeBack(out agent.Sink) {
	if p.Overflow != nil && !p.Overflow.Asked {
		p.Overflow.Asked = true
		p.request(out, object{"subtype": "rewind_conversation", "target_message_uuid": p.Overflow.UUID})
	}
}

func (p *protocol) takenBack(out agent.Sink, rewound bool) {
	switch {
	case p.Overflow != nil && p.Overflow.Replaced:
	case rewound:
		notify(out, "The message did not fit in the model's context, and was taken out of the conversation.")
	default:
		notify(out, "The message did not fit in the model's context, and Claude Code has kept it. If later ones fail too, send /clear.")
	}
	p.Overflow = nil
	p.sendUnsent(out)
}
