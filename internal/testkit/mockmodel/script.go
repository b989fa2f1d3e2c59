// Package mockmodel is a scriptable stand-in for the model APIs that agent CLIs
// call. A prompt carries the script of its own answer, in the same language
// whichever API the CLI speaks:
//
//	Please tidy up. [[say Looking. ;; sh ls -l ;; gate checked ;; say Done.]]
//
// The actions are:
//
//	say TEXT            stream TEXT word by word; several in a row join with a space
//	slow PAUSE TEXT     the same, with a pause such as 50ms after each word
//	big N               stream N bytes of text
//	think TEXT          stream TEXT as thinking
//	quote               say the latest tool result
//	sh COMMAND          call the CLI's shell tool
//	write PATH TEXT     call the CLI's tool for writing a file
//	call NAME JSON      call the offered tool whose name is, or ends with, NAME
//	gate NAME           wait until the test opens the gate
//	hang                wait until the CLI gives up
//	drop [TIMES]        cut the connection
//	status CODE [TIMES [RETRY_AFTER]]
//	                    answer with an HTTP error; it must come before any output
//	header NAME VALUE   set a header of the answer; it too must come before any output
//
// The Anthropic API also has:
//
//	stop REASON [TIMES] end the reply for this reason, such as max_tokens or refusal
//	search QUERY        search the web on the server, which finds one page
//	error CODE MESSAGE  answer with an HTTP error in these words
//
// TIMES is how often the fault happens before it is passed over; 0, the
// default, is always. A tool call ends a reply, and the script goes on in the
// request that brings its result. A reply with nothing to say says "ok".
//
// Square brackets in a script must balance, which lets one hold another, as in
// a subagent's task. Only the newest user text is searched for a script. One
// that is merely quoted there, as in a record of earlier turns, does not play:
// a script plays if it ends the text, or in the text where it was first seen.
package mockmodel

import (
	"slices"
	"strings"
)

const separator = ";;"

// Script returns a prompt that plays the actions.
func Script(actions ...string) string {
	return "[[" + strings.Join(actions, " "+separator+" ") + "]]"
}

type action struct{ verb, argument string }

func (a action) callsTool() bool {
	return a.verb == "sh" || a.verb == "write" || a.verb == "call"
}

func (a action) known() bool {
	return a.callsTool() || slices.Contains(
		[]string{"say", "slow", "big", "think", "quote", "gate", "hang", "drop", "status", "header", "stop", "search", "error"}, a.verb)
}

// lastScript returns the source and the actions of the last outermost script in text.
func lastScript(text string) (source string, actions []action) {
	for {
		start := strings.Index(text, "[[")
		if start < 0 {
			return source, actions
		}
		text = text[start:]
		if parsed, length := parseScript(text); length > 0 {
			source, actions, text = text[:length], parsed, text[length:]
		} else {
			text = text[1:]
		}
	}
}

// parseScript reads the script at the start of text. Its length is 0 if there is none.
func parseScript(text string) (actions []action, length int) {
	depth, from := 0, len("[[")
	for i := from; i < len(text); i++ {
		closes := depth == 0 && strings.HasPrefix(text[i:], "]]")
		switch {
		case closes || depth == 0 && strings.HasPrefix(text[i:], separator):
			verb, argument, _ := strings.Cut(strings.TrimSpace(text[from:i]), " ")
			next := action{verb, argument}
			if !next.known() {
				return nil, 0
			}
			actions = append(actions, next)
			i++
			from = i + 1
			if closes {
				return actions, from
			}
		case text[i] == '[':
			depth++
		case text[i] == ']':
			depth--
		}
	}
	return nil, 0
}

// afterCalls returns the actions that follow the first n tool calls.
func afterCalls(actions []action, n int) []action {
	for ; n > 0; n-- {
		call := slices.IndexFunc(actions, action.callsTool)
		if call < 0 {
			return nil
		}
		actions = actions[call+1:]
	}
	return actions
}
