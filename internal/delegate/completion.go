package delegate

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// completion tells a lead how a subagent's work ended.
func completion(r db.Reader, b *blocks.Block, cause fact.Cause) (news, error) {
	switch {
	case cause == fact.ByDeletion:
		return report(r, b, event.StatusCancelled, "was deleted before it finished.")
	case cause == fact.ByStop:
		return report(r, b, event.StatusCancelled, "was stopped before it finished.")
	case cause == fact.ByWithdrawal || b.Result == nil:
		return report(r, b, event.StatusCancelled, "did not get its last message, which was withdrawn.")
	case b.Result.Error != nil:
		return report(r, b, b.Result.Status, "did not finish. "+describeError(b.Result.Error))
	default:
		return report(r, b, event.StatusOK, "has finished.")
	}
}

// interim tells a lead that a subagent's turn is over, and its work is not.
func interim(r db.Reader, b *blocks.Block) (news, error) {
	what := "has not finished: it is waiting for subagents of its own. You will be told when it has."
	if b.Private.BusyChildren+b.Private.LimitedChildren == 0 {
		what = "has not finished: it is waiting for a background task. You will be told when it has; " +
			"if that task will never end, as a server does not, message or stop it."
	}
	if b.Result != nil && b.Result.Error != nil {
		what += " Its last turn failed. " + describeError(b.Result.Error)
	}
	return report(r, b, event.Status(blocks.Waiting), what)
}

// interruption tells a lead of a subagent that was cut. Its agent hears only of a usage
// limit that ended the subagent's own turn: an interruption or a cost cap holds up the lead as well.
func interruption(r db.Reader, b *blocks.Block) (news, error) {
	limit := b.Private.Limit
	if !b.HeldByLimit() || b.Private.LimitedTurn == nil || limit == nil {
		return news{status: event.StatusInterrupted}, nil
	}
	what := "has not finished: it has met a usage limit"
	if limit.Until != nil {
		what += " that ends at " + limit.Until.Format(time.RFC3339)
	}
	return report(r, b, event.StatusInterrupted, what+". Any other messages to it are held. Message it to have it try again, or stop it.")
}

func report(r db.Reader, b *blocks.Block, status event.Status, what string) (news, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "Subagent %s %s\n\n", b.Name, what)
	if b.Result != nil && b.Result.Text != "" {
		result, err := filestore.WholeResult(r, *b.Result)
		if err != nil {
			return news{}, fmt.Errorf("read the answer of subagent %s: %w", b.Name, err)
		}
		if status != event.StatusOK {
			text.WriteString("The last that it said:\n")
		}
		fmt.Fprintf(&text, "<answer>\n%s\n</answer>\n\n", result.Text)
	}
	text.WriteString(describeWorktree(b))
	text.WriteString(describeUsage(b.Usage.Subtree))
	return news{status: status, text: text.String()}, nil
}

func describeError(e *event.Error) string { return fmt.Sprintf("Reason (%s): %s", e.Code, e.Message) }

func describeUsage(u event.Usage) string {
	cost := "cost unknown"
	if u.CostUSD != nil {
		cost = fmt.Sprintf("$%.4f", u.Cost())
	}
	return fmt.Sprintf("Its usage, with that of any subagents: %d input, %d output, %d cache read and %d cache write tokens; %s.",
		u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens, cost)
}
