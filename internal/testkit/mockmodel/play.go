package mockmodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/event"
)

// reply writes one answer in an API's own terms. It sends nothing, not even
// headers, before its first call.
type reply interface {
	text(delta string)
	thinking(delta string)
	shell(command string)
	writeFile(path, content string)
	call(tool string, input json.RawMessage)
	// usage is what finish will report.
	usage() event.Usage
	finish()
	// fail is called instead of all the others.
	fail(status int)
}

// newID returns an id for a message or a call that no other server has used.
func newID(prefix string) string { return prefix + rand.Text() }

// nextActions returns the script that a request is in, and what is left of it.
// The caller holds the lock.
func (s *Server) nextActions(request Request) (string, []action) {
	calls := 0
	for _, part := range slices.Backward(request.Parts) {
		if part.Role == RoleToolCall {
			calls++
		}
		if part.Role != RoleUser && part.Role != roleContext {
			continue
		}
		if script, actions := lastScript(part.Text); script != "" && s.isLive(script, part.Text) {
			return script, afterCalls(actions, calls)
		}
		if part.Role == RoleUser {
			script, actions := s.standingFor(part.Text)
			return script, afterCalls(actions, calls)
		}
	}
	return "", nil
}

// isLive tells a script that is meant to play from one that text only quotes.
func (s *Server) isLive(script, text string) bool {
	if _, seen := s.firstSeen[script]; !seen {
		s.firstSeen[script] = text
	}
	return s.firstSeen[script] == text || strings.HasSuffix(strings.TrimSpace(text), script)
}

func (s *Server) standingFor(prompt string) (string, []action) {
	for _, standing := range s.standing {
		if strings.Contains(prompt, standing.text) {
			return lastScript(standing.script)
		}
	}
	return "", nil
}

// player plays a script's actions into one reply.
type player struct {
	server    *Server
	w         http.ResponseWriter
	cancelled <-chan struct{}
	request   Request
	reply     reply
	script    string
	speaking  bool // the latest output was text
}

func (p *player) play(actions []action) {
	called := false
	for i, a := range actions {
		if a.verb == "status" && p.fails(a.argument, len(actions)-i) {
			return
		}
		if a.verb == "error" {
			p.refuse(a.argument)
			return
		}
		p.perform(a, len(actions)-i)
		if called = a.callsTool(); called {
			break
		}
	}
	if !called && !p.speaking {
		p.say("ok", 0)
	}
	// Counted first, so that whoever has seen the reply's end sees its usage.
	p.server.change(func() { p.server.usage = p.server.usage.Plus(p.reply.usage()) })
	p.reply.finish()
}

// perform carries out an action, which place tells from the others of its script.
func (p *player) perform(a action, place int) {
	first, rest, _ := strings.Cut(a.argument, " ")
	switch a.verb {
	case "say":
		p.say(a.argument, 0)
	case "slow":
		pause, _ := time.ParseDuration(first)
		p.say(rest, pause)
	case "big":
		size, _ := strconv.Atoi(first)
		p.say(strings.Repeat(strings.Repeat("x", 4095)+" ", size/4096)+strings.Repeat("x", size%4096), 0)
	case "quote":
		p.say(p.request.Last(RoleToolResult), 0)
	case "think":
		p.reply.thinking(a.argument)
		p.speaking = false
	case "sh":
		p.reply.shell(a.argument)
	case "write":
		p.reply.writeFile(first, rest)
	case "call":
		p.reply.call(p.request.tool(first), json.RawMessage(cmp.Or(rest, "{}")))
	case "header":
		p.w.Header().Set(first, rest)
	case "stop":
		if times, _ := strconv.Atoi(rest); p.faultIsDue(place, times) {
			p.anthropic().stop = first
		}
	case "search":
		p.anthropic().search(a.argument)
		p.speaking = false
	case "gate":
		p.passGate(a.argument)
	case "hang":
		p.waitFor(func() bool { return false })
	case "drop":
		if times, _ := strconv.Atoi(first); p.faultIsDue(place, times) {
			panic(http.ErrAbortHandler)
		}
	}
}

// anthropic returns the reply, for an action that only that API has.
func (p *player) anthropic() *anthropicReply {
	reply, ok := p.reply.(*anthropicReply)
	if !ok {
		panic("the script " + p.script + " needs the Anthropic API")
	}
	return reply
}

func (p *player) refuse(argument string) {
	code, message, _ := strings.Cut(argument, " ")
	status, _ := strconv.Atoi(code)
	writeAnthropicError(p.anthropic().w, status, message)
}

func (p *player) say(text string, pause time.Duration) {
	if p.speaking {
		text = " " + text
	}
	p.speaking = true
	for word := range strings.SplitAfterSeq(text, " ") {
		if word == "" {
			continue
		}
		p.reply.text(word)
		if pause > 0 {
			select {
			case <-time.After(pause):
			case <-p.cancelled:
				panic(http.ErrAbortHandler)
			}
		}
	}
}

func (p *player) passGate(name string) {
	gates := p.server.gates
	p.server.change(func() { gates[name] = gate{open: gates[name].open, arrivals: gates[name].arrivals + 1} })
	p.waitFor(func() bool { return gates[name].open })
}

// waitFor abandons the reply if the CLI or the server goes first.
func (p *player) waitFor(condition func() bool) {
	if !p.server.await(p.cancelled, nil, condition) {
		panic(http.ErrAbortHandler)
	}
}

// fails answers with a scripted HTTP error, if one is still due.
func (p *player) fails(argument string, place int) bool {
	status, times, retryAfter := http.StatusInternalServerError, 0, ""
	_, _ = fmt.Sscan(argument, &status, &times, &retryAfter) // the last two are optional
	if !p.faultIsDue(place, times) {
		return false
	}
	if retryAfter != "" {
		p.w.Header().Set("Retry-After", retryAfter)
	}
	p.reply.fail(status)
	return true
}

func (p *player) faultIsDue(place, times int) (due bool) {
	key := fmt.Sprint(place, p.script)
	p.server.change(func() {
		p.server.faults[key]++
		due = times == 0 || p.server.faults[key] <= times
	})
	return due
}
