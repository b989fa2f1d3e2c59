package history

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/event"
)

// A CLI that cannot write its file, as on a full disk, carries on without a
// word. The file is then sound, and simply ends too soon.

// mark is one moment, in the main copy and in the transcript.
type mark struct {
	Offset int64 `json:"Offset"`
	Seq    int64 `json:"Seq"`
}

// audit checks that the main copy has gained as many answered prompts as the
// transcript. It counts them, since a CLI does not save their very words.
func (m *mirror) audit(ctx context.Context) error {
	if m.block.Private.Process != "" && (m.block.Private.Turn != nil || time.Since(m.block.UpdatedAt) < saveLag) {
		return nil
	}
	ran, err := m.ranSinceAudit()
	if err == nil && ran && m.Lacks == nil {
		err = m.compareTurns(ctx)
	}
	if err == nil {
		m.Audited = mark{Offset: m.Imported, Seq: m.Covered}
	}
	return err
}

// ranSinceAudit reports whether the transcript has gained a turn of Belay's own.
func (m *mirror) ranSinceAudit() (bool, error) {
	for result, err := range backward(m.deps.DB.Read, m.block.ID, m.Audited.Seq, m.block.LastSeq, event.TypeResult) {
		if err != nil || !isImportedEnd(result) {
			return err == nil, err
		}
	}
	return false, nil
}

// isImportedEnd knows the result of an imported turn, which has one only if it did not
// end well. A turn of Belay's own that looks the same had no prompt and no answer.
func isImportedEnd(result event.Event) bool {
	return result.Status != event.StatusOK && len(result.MessageIDs) == 0 && result.Usage != nil && result.Usage.Tokens() == 0
}

// compareTurns counts the transcript's answered prompts, and then counts them off in the main copy.
func (m *mirror) compareTurns(ctx context.Context) error {
	unsaved, answered := 0, false
	for ev, err := range backward(m.deps.DB.Read, m.block.ID, m.Audited.Seq, m.block.LastSeq, event.TypeUser, event.TypeText, event.TypeToolCall) {
		switch {
		case err != nil:
			return err
		case ev.ParentCallID != "":
		case ev.Type != event.TypeUser:
			answered = answered || isAnswer(ev)
		default:
			// A CLI may answer a slash command itself, and save nothing.
			if answered && !strings.HasPrefix(strings.TrimSpace(ev.Text.String()), "/") {
				unsaved++
			}
			answered = false
		}
	}
	asked := false
	complete, err := m.holds(ctx, m.Audited.Offset, func(ev event.Event) bool {
		if asked && isAnswer(ev) {
			unsaved, asked = unsaved-1, false
		}
		asked = asked || ev.Type == event.TypeUser
		return unsaved <= 0
	})
	if err == nil && !complete && unsaved > 0 {
		m.lack(m.Audited.Seq)
	}
	return err
}
