package acp

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/event"
)

// askingMode is the id that agents commonly give the mode in which they ask before a change.
const askingMode = "default"

// selector is a session's mode, model or effort.
type selector struct {
	// Option is its id as a config option. Without one it has a method of its own.
	Option  string         `json:"Option"`
	Current string         `json:"Current"`
	Default string         `json:"Default"`
	Choices []agent.Choice `json:"Choices"`
}

func (s *selector) read(current, choices gjson.Result, idField string) {
	s.Current, s.Choices = current.Str, nil
	s.add(choices, idField)
}

func (s *selector) add(choices gjson.Result, idField string) {
	for _, choice := range choices.Array() {
		if group := choice.Get("options"); group.IsArray() {
			s.add(group, idField)
			continue
		}
		s.Choices = append(s.Choices, agent.Choice{
			Name:        choice.Get(idField).Str,
			Description: cmp.Or(choice.Get("description").Str, choice.Get("name").Str),
		})
	}
}

func (s *selector) offers(id string) bool {
	return slices.ContainsFunc(s.Choices, func(c agent.Choice) bool { return c.Name == id })
}

// readOptions takes the selectors from config options, which supersede the older fields.
func (s *session) readOptions(options gjson.Result) {
	for category, into := range map[string]*selector{"mode": &s.Mode, "model": &s.Model, "thought_level": &s.Effort} {
		if option := options.Get(`#(category=="` + category + `")`); option.Exists() {
			into.Option = option.Get("id").Str
			into.read(option.Get("currentValue"), option.Get("options"), "value")
		}
	}
}

// configure takes one step towards the block's settings, and reports whether one was needed.
// It runs before every prompt, since an agent may forget them on a load, or change them itself.
func (p *protocol) configure(out agent.Sink) bool {
	s := &p.Session
	mode, model := p.Dialect.modeID(p.Settings.PermissionMode), cmp.Or(p.Settings.Model, s.Model.Default)
	switch {
	case mode != s.Mode.Current && s.Mode.offers(mode):
		p.set(out, s.Mode, methodSetMode, "modeId", mode)
	case mode != s.Mode.Current && p.Settings.PermissionMode == agent.ModePlan:
		p.failWaiting(out, event.Failed(event.CodeUnsupported, "permission_mode: the agent's own settings turn its plan mode off."))
	case model != "" && model != s.Model.Current:
		p.set(out, s.Model, methodSetModel, "modelId", model)
	default:
		return p.configureEffort(out)
	}
	return true
}

// configureEffort comes last, as the levels depend on the model.
func (p *protocol) configureEffort(out agent.Sink) bool {
	s := &p.Session
	switch effort := cmp.Or(p.Settings.Effort, p.Memo.OwnEffort); {
	case effort == s.Effort.Current:
		return false
	case s.Effort.offers(effort):
		p.Memo.OwnEffort = cmp.Or(p.Memo.OwnEffort, s.Effort.Current)
		p.remember(out)
		p.set(out, s.Effort, methodSetOption, "value", effort)
	case p.Settings.Effort != "":
		p.failWaiting(out, event.Failed(event.CodeUnsupported, "effort: the agent does not offer %q for this model.", effort))
	default:
		return false
	}
	return true
}

func (p *protocol) set(out agent.Sink, what selector, method, field, value string) {
	p.Session.Asked, p.Session.AskedMode = value, method == methodSetMode
	p.Session.AskedEffort = method == methodSetOption
	if what.Option != "" {
		p.Conn.Call(out, methodSetOption, object{"sessionId": p.Session.ID, "configId": what.Option, "value": value})
	} else {
		p.Conn.Call(out, method, object{"sessionId": p.Session.ID, field: value})
	}
}

func (p *protocol) configured(out agent.Sink, m jsonrpc.Message) {
	s := &p.Session
	what, field := &s.Model, "model"
	if s.AskedMode {
		what, field = &s.Mode, "permission_mode"
	}
	if s.AskedEffort {
		what, field = &s.Effort, "effort"
	}
	if m.Error != nil {
		p.failWaiting(out, event.Failed(event.CodeUnsupported, "%s: the agent refused %q: %s", field, s.Asked, describeError(m.Error)))
		return
	}
	if options := m.Result.Get("configOptions"); options.IsArray() && what == &s.Model {
		s.Effort = selector{} // the new model may have none
		s.readOptions(options)
	}
	what.Current = s.Asked
}
