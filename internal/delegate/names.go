package delegate

import (
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
)

const (
	// topName is the sender of a message from the top of a tree, whose own name may be anything.
	topName = "lead"

	stockNames = `Ada Ben Cleo Dev Eli Fay Gus Hana Ivo Jo Kai Lena Milo Nia Otto Pia Quin Rosa Sam Tess Uma Vic Wren Xia Yuri Zoe
		Ari Bea Cal Dora Emil Finn Gia Hugo Ida Jude Kit Leo Mae Ned Oda Paz Rex Sue Teo Una Val Wes Yan Zed`
)

var wellFormedName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _.-]*$`)

// OnCreated enters a new subagent's name in its tree.
func (t *Trees) OnCreated(tx *db.Tx, f fact.Created) error { return claimName(tx, f.Block) }

// OnRenamed has the tree's names follow.
func (t *Trees) OnRenamed(tx *db.Tx, f fact.Renamed) error { return claimName(tx, f.Block) }

// OnDeleted frees a subagent's name.
func (t *Trees) OnDeleted(tx *db.Tx, f fact.Deleted) error {
	if f.ParentID == "" {
		return nil
	}
	return db.While("free a subagent's name", tx.Do(`DELETE FROM subagents WHERE block_id = ?`, f.BlockID))
}

// claimName refuses a name that will not do for a subagent, which undoes the change.
func claimName(tx *db.Tx, about fact.Block) error {
	if about.ParentID == "" {
		return nil
	}
	b, err := blocks.Get(tx, about.BlockID)
	if err != nil {
		return err
	}
	key := strings.ToLower(b.Name)
	switch {
	case !wellFormedName.MatchString(b.Name) || utf8.RuneCountInString(key) > 64 || strings.HasSuffix(key, " "):
		return fault.Field("name", "a subagent's name is up to 64 letters, digits, spaces, dots, hyphens and underscores, which %q is not", b.Name)
	case key == topName || key == "belay":
		return fault.Field("name", "%q is reserved", b.Name)
	}
	if holder, err := holderOf(tx, b.Private.RootID, key); err != nil {
		return err
	} else if holder != "" && holder != b.ID {
		return fault.New(fault.Conflict, "name_taken", "name: this tree already has a subagent called %q; send it a message, or choose another name", b.Name)
	}
	return db.While("store a subagent's name", tx.Do(`INSERT INTO subagents (block_id, root_id, name) VALUES (?, ?, ?) ON CONFLICT (block_id) DO UPDATE SET name = excluded.name`,
		b.ID, b.Private.RootID, key))
}

// holderOf returns the id of the subagent that has a name in a tree, or "".
func holderOf(r db.Reader, rootID, name string) (id string, err error) {
	err = r.Get(&id, `SELECT block_id FROM subagents WHERE root_id = ? AND name = ?`, rootID, strings.ToLower(name))
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return id, db.While("look up a subagent's name", err)
}

// countNamed returns how many subagents a tree has.
func countNamed(r db.Reader, rootID string) (n int, err error) {
	err = r.Get(&n, `SELECT count(*) FROM subagents WHERE root_id = ?`, rootID)
	return n, db.While("count a tree's subagents", err)
}

// nameAll gives each of some new subagents that has no name one that its tree does not have.
func nameAll(r db.Reader, rootID string, children []*blocks.Block) error {
	next, err := countNamed(r, rootID)
	if err != nil {
		return err
	}
	stock, given := strings.Fields(stockNames), map[string]bool{}
	for _, child := range children {
		given[strings.ToLower(child.Name)] = true
	}
	for _, child := range children {
		for ; child.Name == ""; next++ {
			name := stock[next%len(stock)]
			if round := next / len(stock); round > 0 {
				name += strconv.Itoa(round + 1)
			}
			holder, err := holderOf(r, rootID, name)
			if err != nil {
				return err
			}
			if holder == "" && !given[strings.ToLower(name)] {
				child.Name = name
			}
		}
	}
	return nil
}

// descendant returns the subagent below lead that has a name.
func descendant(r db.Reader, lead *blocks.Block, field, name string) (*blocks.Block, error) {
	unknown := fault.Field(field, "there is no subagent called %q below this block", name)
	id, err := holderOf(r, lead.Private.RootID, name)
	if err != nil {
		return nil, err
	} else if id == "" {
		return nil, unknown
	}
	b, err := blocks.Get(r, id)
	if err != nil {
		return nil, err
	}
	line, err := lineage(r, b)
	if err == nil && !slices.ContainsFunc(line[1:], func(above *blocks.Block) bool { return above.ID == lead.ID }) {
		err = unknown
	}
	return b, err
}

// senderName is how a block's agent signs what it sends to a subagent.
func senderName(b *blocks.Block) string {
	if b.ParentID == nil {
		return topName
	}
	return b.Name
}
