package history

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// maxLookBack bounds how many bytes of a log are read from its end, however long it is.
const maxLookBack = 32 << 20

// backward yields, newest first, the events of the given types that follow
// after and do not pass upTo. Others are passed over without being
// decoded, and so are those that a rewind had dropped by then.
func backward(r db.Reader, blockID string, after, upTo int64, types ...event.Type) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		dropped, err := DroppedBy(r, blockID, upTo)
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		for next, read := upTo, 0; next > after && read < maxLookBack; {
			chunk, err := filestore.ReadBack(r, blockID, next)
			if err != nil {
				yield(event.Event{}, err)
				return
			}
			chunk = chunk.Between(after, next)
			if chunk.Empty() {
				return
			}
			for _, text := range slices.Backward(slices.Collect(bytes.Lines(chunk.Data))) {
				if !slices.Contains(types, event.Type(gjson.GetBytes(text, "type").Str)) {
					continue
				}
				var ev event.Event
				if err := json.Unmarshal(text, &ev); err != nil {
					yield(ev, err)
					return
				}
				if !dropped.Has(ev.Seq) && !yield(ev, nil) {
					return
				}
			}
			next, read = dropped.lastKept(chunk.First-1), read+len(chunk.Data)
		}
	}
}

// logHas reports whether any event that follows after and does not pass upTo is wanted.
func logHas(r db.Reader, blockID string, after, upTo int64, wanted func(event.Event) bool) (bool, error) {
	for ev, err := range filestore.Events(r, blockID, after, upTo) {
		if err != nil || wanted(ev) {
			return err == nil, err
		}
	}
	return false, nil
}

func (m *mirror) logHas(after int64, wanted func(event.Event) bool) (bool, error) {
	return logHas(m.deps.DB.Read, m.block.ID, after, m.block.LastSeq, wanted)
}

// beforePrompt returns the seq just before the last prompt that does not pass upTo, or 0 if there is none.
func (m *mirror) beforePrompt(upTo int64) (int64, error) {
	for prompt, err := range backward(m.deps.DB.Read, m.block.ID, 0, upTo, event.TypeUser) {
		return prompt.Seq - 1, err
	}
	return 0, nil
}

// isAnswer picks out what an agent has said or done, and its CLI would have saved.
func isAnswer(ev event.Event) bool {
	return ev.Type == event.TypeText && !ev.Partial || ev.Type == event.TypeToolCall || ev.Type == event.TypeToolResult
}
