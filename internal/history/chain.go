package history

import (
	"context"
	"hash/maphash"
	"maps"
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

// link is a place in a copy, and the id of the last line before it.
type link struct {
	Offset int64  `json:"Offset"`
	ID     string `json:"ID"`
}

// bridges reads a copy from a place on. For each parent that is named there and
// not found, it returns the place just before the line that first names it.
func (m *mirror) bridges(ctx context.Context, c *copied, from link) (lost map[string]link, end link, err error) {
	chain := m.chain()
	if chain == nil {
		return nil, from, nil
	}
	lost, end = map[string]link{}, from
	seed := maphash.MakeSeed()
	seen := map[uint64]struct{}{maphash.String(seed, from.ID): {}}
	for l, err := range lines(ctx, m.open(c, from.Offset)) {
		if err != nil {
			return nil, from, err
		}
		if l.whole() {
			id, parent := links(chain, l.text)
			_, known := seen[maphash.String(seed, parent.Str)]
			if _, bridged := lost[parent.Str]; end.ID == "" {
				seen[maphash.String(seed, parent.Str)] = struct{}{} // there is nothing before it to hide
			} else if !known && !bridged && parent.Str != "" {
				lost[strings.Clone(parent.Str)] = end
			}
			if id != "" {
				seen[maphash.String(seed, id)], end.ID = struct{}{}, strings.Clone(id)
				delete(lost, id) // it was only written late
			}
		}
		if l.ended {
			end.Offset += l.size
		}
	}
	return lost, end, nil
}

// checkChain looks for breaks that the main copy has gained. The CLI's file has
// them too, until it is written again.
func (m *mirror) checkChain(ctx context.Context) error {
	lost, end, err := m.bridges(ctx, m.Files[0], m.Linked)
	if len(lost) > 0 && m.Linked.Offset > 0 { // they may be further back
		lost, end, err = m.bridges(ctx, m.Files[0], link{})
	}
	if err != nil {
		return err
	}
	maps.DeleteFunc(lost, func(_ string, at link) bool { return at.Offset < m.Linked.Offset })
	if len(lost) > 0 {
		// What a turn in a terminal lost, the transcript lacks too. Of Belay's own turns it has more.
		ran, err := m.ranSinceAudit()
		if err != nil {
			return err
		}
		m.Files[0].Short = true
		if ran {
			m.lack(m.Audited.Seq)
		}
	}
	m.Linked = end
	return nil
}
