package turn

import (
	"encoding/json"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	menuFile = "menu"
	// maxOpenTools bounds the calls that are remembered until their result.
	maxOpenTools = 1000
)

// sink is a pump as its driver sees it.
type sink struct{ p *Pump }

func (p *Pump) sink() sink { return sink{p} }

func (s sink) Write(data []byte) { s.p.input(proc.Input{Data: data}) }

func (s sink) CloseInput() { s.p.input(proc.Input{Close: true}) }

func (p *Pump) input(input proc.Input) {
	if !p.state.Rejected {
		p.state.Inputs++
		input.Seq = p.state.Inputs
		p.staged.inputs = append(p.staged.inputs, input)
	}
}

func (s sink) Session(id string) {
	p := s.p
	if id == "" || id == p.state.SessionID || p.state.Rejected {
		return
	}
	if p.state.SessionID == "" {
		p.write(p.hooks.Ready)
		p.progressed()
	}
	p.state.SessionID = id
	p.edit(func(b *blocks.Block) { b.Meta.Set(blocks.MetaSessionID, id) })
}

func (s sink) RejectResume() {
	p := s.p
	if p.state.Resuming == "" || p.state.Rejected || p.state.Turns > 0 {
		return
	}
	p.state.Rejected = true
	p.write(p.hooks.Rejected)
	p.process.Kill()
}

func (s sink) Event(ev event.Event) {
	p := s.p
	if p.state.Rejected {
		return
	}
	switch ev.Type {
	case event.TypeText, event.TypeThinking:
		ev.Item = p.item(ev.Item)
		if ev.Partial {
			if i := p.drafts.find(ev.Item); i >= 0 {
				ev.Text = event.TextOf(p.drafts.items[i].text.String())
			}
		}
		if ev.Type == event.TypeText && ev.ParentCallID == "" {
			p.lastText = ev.Text
		}
	case event.TypeToolCall:
		p.modelAnswered()
		if len(p.state.Tools) < maxOpenTools {
			p.state.Tools[ev.CallID] = true
		}
		p.progress.action, p.progressChanged = describeCall(ev), true
	case event.TypeToolResult:
		delete(p.state.Tools, ev.CallID)
	}
	if ev.Type != event.TypeNotice {
		p.progressed()
	}
	p.log(ev)
	if len(p.drafts.items) > 0 {
		p.write(p.drafts.drop(ev.Item, false))
	}
}

func (s sink) Delta(kind event.Type, item, text string) {
	s.p.progressed()
	s.p.modelAnswered()
	s.p.drafts.extend(kind, s.p.item(item), text)
}

func (s sink) Discard(item string) { s.p.write(s.p.drafts.drop(s.p.item(item), true)) }

// item makes a driver's name for an item unique in the block.
func (p *Pump) item(name string) string {
	if name == "" {
		return ""
	}
	return p.state.ItemPrefix + name
}

func (s sink) BeginTurn() {
	p := s.p
	if !p.state.InTurn {
		p.state.InTurn = true
		p.restartClock()
		p.write(func(tx *db.Tx) error {
			return p.env.update(tx, p.blockID, "begin a turn", func(b *blocks.Block, inbox blocks.Inbox) error { return beginUnprompted(tx, b, inbox) })
		})
	}
}

func (s sink) Taken(messageID string) {
	s.p.state.Unread = slices.DeleteFunc(s.p.state.Unread, func(id string) bool { return id == messageID })
}

func (s sink) EndTurn(report agent.TurnEnd) {
	p := s.p
	if p.state.Rejected {
		return
	}
	if override := p.state.Override; override != nil && report.Status != event.StatusOK {
		if override.Status == event.StatusInterrupted { // recovery ends this turn, with a banner
			if report.Spend != nil {
				s.Spent(report.Spend)
			}
			return
		}
		report.Status, report.Error = override.Status, override.Error
	}
	s.BeginTurn()
	p.finish(report)
}

func (p *Pump) finish(report agent.TurnEnd) {
	st := &p.state
	if report.Text == "" {
		report.Text = p.lastText.String()
	}
	report.Result = p.withStderr(report.Result)
	report.Denied = slices.Concat(st.Denied, report.Denied)
	if st.Background == 0 {
		p.withdrawAll()
	}
	p.saveDrafts()
	p.drafts.clear()
	end := End{TurnEnd: report, Stopped: st.Stopped}
	if report.Status != event.StatusOK { // a turn that went well has answered all that the agent did not keep
		end.Unread = slices.Clone(st.Unread)
	}
	p.write(func(tx *db.Tx) error { return p.env.Finish(tx, p.blockID, end) })
	p.resultStaged = true

	isOver := func(id string) bool { return !slices.Contains(report.Unanswered, id) }
	st.Sent, st.Unread = slices.DeleteFunc(st.Sent, isOver), slices.DeleteFunc(st.Unread, isOver)
	st.InTurn = len(st.Sent) > 0
	st.Turns++
	st.Denied, st.Delay, st.Stderr, st.RawCap, st.StderrCap = nil, nil, "", budget{}, budget{}
	if !st.Ending && !st.InTurn { // a cancel also covers the messages that the agent kept
		st.Override = nil
	}
	clear(st.Tools)
	p.restartClock()
	p.lastText, p.progress = event.Text{}, progress{}
}

func (s sink) Background(tasks int) {
	if p := s.p; tasks != p.state.Background {
		p.state.Background = tasks
		p.edit(func(b *blocks.Block) { b.Private.Background = tasks })
	}
}

func (s sink) Offer(menu agent.Menu) {
	if !s.p.state.Unattended {
		file, data := filestore.File{BlockID: s.p.blockID, Name: menuFile}, event.JSON(menu)
		s.p.write(func(tx *db.Tx) error { return file.Replace(tx, data) })
	}
}

// Menu returns the commands and models that a block's agent last offered.
func Menu(r db.Reader, blockID string) (agent.Menu, error) {
	var menu agent.Menu
	data, err := filestore.File{BlockID: blockID, Name: menuFile}.ReadAll(r)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &menu)
	}
	menu.Commands, menu.Models = append([]agent.Choice{}, menu.Commands...), append([]agent.Choice{}, menu.Models...)
	return menu, db.While("read the agent's menu", err)
}

func (s sink) ModeChanged(mode agent.Mode) {
	was := s.p.state.Settings.PermissionMode
	s.p.state.Settings.PermissionMode = mode
	s.p.edit(func(b *blocks.Block) {
		if b.PermissionMode == was { // unless a person has chosen another meanwhile
			b.PermissionMode = mode
		}
	})
}

func (s sink) Remember(memo json.RawMessage) {
	s.p.edit(func(b *blocks.Block) { b.Private.Memo = memo })
}
