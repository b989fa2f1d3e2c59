// Package grading says how a run's work did: it runs a check's command, compares an answer,
// words a judge's prompt and reads its reply. When that happens is left to internal/oneshot.
//
// A check that could not be carried out has neither passed nor failed, so that no trouble of Belay's counts against an agent.
package grading

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
)

// Verdict is fail if any check failed, or else nil if any could not be carried out.
func Verdict(checks []event.CheckResult) *event.Verdict {
	verdict := new(event.Pass)
	for _, c := range checks {
		if c.Passed == nil {
			verdict = nil
		} else if !*c.Passed {
			return new(event.Fail)
		}
	}
	return verdict
}

// IsAgentsFault reports whether a result other than ok counts against an agent that got to start.
func IsAgentsFault(result event.Result) bool {
	switch result.Error.Code {
	case string(event.StatusCancelled), string(event.StatusInterrupted), event.CodeRateLimited, event.CodeNotLoggedIn,
		event.CodeAgentMissing, event.CodeAgentTooOld, event.CodeCwdMissing, event.CodeStorage, event.CodeOutputLost,
		event.CodeUnsupported, event.CodeRefused:
		return false
	}
	return true
}

// Answer returns what checks take for the answer of a whole result.
func Answer(result event.Result) string {
	if len(result.Output) > 0 {
		return string(result.Output)
	}
	return result.Text
}

// Compare carries out a check of the answer's text. Space at its ends and the kind of its line endings never matter.
func Compare(c runspec.Check, answer string) event.CheckResult {
	lines := strings.NewReplacer("\r\n", "\n").Replace
	answer = lines(answer)
	trimmed := strings.TrimSpace(answer)
	var passed bool
	var complaint string
	switch {
	case c.Equals != nil:
		passed, complaint = trimmed == strings.TrimSpace(lines(*c.Equals)), fmt.Sprintf("The answer is not %.500q.", *c.Equals)
	case c.Contains != nil:
		passed, complaint = strings.Contains(answer, lines(*c.Contains)), fmt.Sprintf("The answer does not contain %.500q.", *c.Contains)
	default:
		passed, complaint = regexp.MustCompile(*c.Matches).MatchString(trimmed), fmt.Sprintf("The answer does not match %.500s", *c.Matches)
	}
	if passed {
		complaint = ""
	}
	return event.CheckResult{Name: c.Name, Passed: &passed, Output: complaint}
}

// Broken returns the result of a check that could not be carried out.
func Broken(c runspec.Check, format string, args ...any) event.CheckResult {
	return event.CheckResult{Name: c.Name, Output: event.Clip(fmt.Sprintf(format, args...), maxHead+maxTail)}
}
