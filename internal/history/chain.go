package history

import (
	"context"
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Some CLIs read a conversation by following each line's parent back from the
// end. One lost line then hides all that came before it, and they do not say so.

func (s site) chain() agent.Chained {
	chain, _ := s.store.(agent.Chained)
	return chain
}

// links returns a line's own id and its parent's, which are empty without a chain.
func links(chain agent.Chained, text string) (id string, parent gjson.Result) {
	if chain == nil {
		return "", parent
	}
	idField, parentField := chain.LinkFields()
	return gjson.Get(text, idField).Str, gjson.Get(text, parentField)
}

// withParent returns a line with another parent, or with none if id is empty.
func withParent(text string, parent gjson.Result, id string) string {
	value := "null"
	if id != "" {
		value = string(event.JSON(id))
	}
	return text[:parent.Index] + value + text[parent.Index+len(parent.Raw):]
}

// bridge leads over a lost line.
type bridge struct {
	to     string // the id of the line before it
	offset int64  // in the copy, of the first line that names it
}

// bridges returns the way over each parent that a copy names and does not
// have, by its id, and how much of the copy was judged.
func (m *mirror) bridges(ctx context.Context, c *copied) (lost map[string]bridge, read int64, err error) {
	chain := m.chain()
	if chain == nil {
		return nil, 0, nil
	}
	lost, seen, seed, last := map[string]bridge{}, map[uint64]struct{}{}, maphash.MakeSeed(), ""
	for l, err := range lines(ctx, m.open(c)) {
		if err != nil {
			return nil, 0, err
		}
		if l.whole() {
			id, parent := links(chain, l.text)
			_, known := seen[maphash.String(seed, parent.Str)]
			if _, bridged := lost[parent.Str]; !known && !bridged && parent.Str != "" && last != "" {
				lost[strings.Clone(parent.Str)] = bridge{to: last, offset: read}
			} else if last == "" {
				seen[maphash.String(seed, parent.Str)] = struct{}{} // there is nothing before it to hide
			}
			if id != "" {
				seen[maphash.String(seed, id)], last = struct{}{}, strings.Clone(id)
				delete(lost, id) // it was only written late
			}
		}
		if l.ended {
			read += l.size
		}
	}
	return lost, read, nil
}

// checkChain looks for breaks that the main copy has gained. The CLI's file has
// them too, until it is written again.
func (m *mirror) checkChain(ctx context.Context) error {
	lost, read, err := m.bridges(ctx, m.Files[0])
	if err != nil {
		return err
	}
	broken := false
	for _, b := range lost {
		broken = broken || b.offset >= m.Linked
	}
	if broken {
		// What a turn in a terminal lost, the transcript lacks too. Of Belay's own turns it has more.
		ran, err := m.ranSinceAudit()
		if err != nil {
			return err
		}
		if m.Files[0].Short = true; ran {
			m.lack(m.Audited.Seq)
		}
	}
	m.Linked = read
	return nil
}
