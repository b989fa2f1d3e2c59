// Package failure gives the code for a failed call of a model. Any CLI may pass on
// any provider's words, so all drivers judge them here.
package failure

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/event"
)

var (
	// passing finds a limit that lifts by itself. Its words often speak of quotas, tokens or credits too.
	passing = anyOf(
		`rate.?limit`, `too many requests`, `throttl`, `hit your (\w+ )?limit`, `per.?min`, `\b[tr]pm\b`,
		`(try again|retry) (in|after) \d`, `will reset (in|at|after)`,
	)
	unpaid = anyOf(
		`insufficient.(quota|credits?|balance|funds)`, `quota exceeded`, `exceeded your current quota`, `exhausted your (\w+ )?quota`,
		`balance is too low`, `out of (credits|extra usage)`, `(more|no) credits`, `credits are depleted`, `credit limit`,
		`spend(ing)?.?(cap|limit)`, `specified (\w+ )?API usage limits`, `payment required`, `billing.(error|hard.limit|not.active)`,
		`subscription (has |is )?(ended|expired|lapsed|inactive|required)`, `no active subscription`, `disabled Claude subscription access`,
		`not allowed for this organization`, `oauth_org_not_allowed`, `does not have access to Claude`,
		`organization has been disabled`, `upgrade to Plus:`, `usage_not_included`,
	)
	tooLong = anyOf(
		`(prompt|input) (is )?too long`, `request.too.large`, `context.?(length|window).?exceeded`,
		`(exceeds?|longer than|greater than|out of room in) .{0,40}context (window|length|size|limit)`,
		`maximum (context|prompt) length`, `input token count.{0,40}exceeds`, `prompt token count.{0,40}exceeds`,
		`exceeds the maximum (allowed input )?length`, `reduce the length of the messages`,
	)
	notLoggedIn = anyOf(
		`authentication`, `unauthori[sz]ed`, `(no|invalid|incorrect|missing) (x-)?api.?key`, `api.?key (is )?(not valid|invalid|missing|expired)`,
		`not logged in`, `(log|sign) in again`, `/login\b`, `missing environment variable`, `no models? (available|selected)`,
	)
	limited = anyOf(`usage limit`, `resource.exhausted`)
	// statusWord finds an HTTP status where CLIs put one: first, or after a word that announces it.
	statusWord = regexp.MustCompile(`(?i)(?:^|(?:status|error|code|http)\W{1,3})(4\d\d)\b`)
)

// TooLongPattern finds the words for an oversized context, for code inside a CLI. It
// means the same to JavaScript, which must be told to ignore case.
func TooLongPattern() string { return strings.TrimPrefix(tooLong.String(), ignoreCase) }

const ignoreCase = `(?i)`

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(ignoreCase + strings.Join(patterns, "|"))
}

// Code returns the result's code for a provider's words and HTTP status, which is 0 if the
// CLI does not give it. The words count first, as providers use one status for several causes.
// What it does not know is event.CodeModelError.
func Code(status int, words string) string {
	words = event.Clip(words, 4<<10)
	if found := statusWord.FindStringSubmatch(words); found != nil && status == 0 {
		status, _ = strconv.Atoi(found[1])
	}
	switch {
	case passing.MatchString(words) && !strings.Contains(words, "insufficient_quota"):
		return event.CodeRateLimited
	case unpaid.MatchString(words), status == http.StatusPaymentRequired:
		return event.CodeBudget
	case tooLong.MatchString(words), status == http.StatusRequestEntityTooLarge:
		return event.CodePromptTooLong
	case limited.MatchString(words), status == http.StatusTooManyRequests:
		return event.CodeRateLimited
	case notLoggedIn.MatchString(words), status == http.StatusUnauthorized, status == http.StatusForbidden:
		return event.CodeNotLoggedIn
	}
	return event.CodeModelError
}
