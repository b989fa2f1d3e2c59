package batches

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
)

const (
	maxArms    = 10
	maxRepeats = 100
	// onlyArm names the one arm of a batch that was given none.
	onlyArm = "default"
)

// Arm is one of the ways in which a batch runs every item. Its fields replace the item's.
type Arm struct {
	Name string `json:"name"`
	runspec.Spec
}

// layout says which trial is at each position of a batch. An item's arms are side by side, and its next
// repeat comes only after every item has had this one, so a batch that is stopped early is still fair.
// An item's spec is stored once, under its first trial.
type layout struct {
	Items   int   `json:"items"`
	Arms    []Arm `json:"arms"`
	Repeats int   `json:"repeats"`
}

// trial is one run of one item in one arm. Each counts from 0.
type trial struct{ item, arm, repeat int }

func (l layout) trials() int { return l.Items * len(l.Arms) * l.Repeats }

func (l layout) at(position int) trial {
	round := position / len(l.Arms)
	return trial{item: round % l.Items, arm: position % len(l.Arms), repeat: round / l.Items}
}

func (l layout) position(t trial) int { return (t.repeat*l.Items+t.item)*len(l.Arms) + t.arm }

// first returns the position that holds the spec for another.
func (l layout) first(position int) int { return l.position(trial{item: l.at(position).item}) }

func (l layout) armNames() (names []string) {
	for _, arm := range l.Arms {
		names = append(names, arm.Name)
	}
	return names
}

func loadLayout(from db.Reader, batchID string) (l layout, err error) {
	var data []byte
	if err = from.Get(&data, `SELECT layout FROM batch_layouts WHERE batch_id = ?`, batchID); errors.Is(err, sql.ErrNoRows) {
		return layout{Items: math.MaxInt32, Arms: []Arm{{Name: onlyArm}}, Repeats: 1}, nil // each position is an item
	} else if err == nil {
		err = json.Unmarshal(data, &l)
	}
	return l, db.While("read a batch's arms", err)
}

func (n *NewBatch) hasLayout() bool { return len(n.Arms) > 0 || n.Repeats != nil }

func (n *NewBatch) layout() layout {
	l := layout{Items: len(n.Items), Arms: n.Arms, Repeats: *cmp.Or(n.Repeats, new(1))}
	if len(l.Arms) == 0 {
		l.Arms = []Arm{{Name: onlyArm}}
	}
	return l
}

func (l layout) check() error {
	switch {
	case len(l.Arms) > maxArms:
		return fault.Field("arms", "there are %d, and the limit is %d", len(l.Arms), maxArms)
	case l.Repeats < 1 || l.Repeats > maxRepeats:
		return fault.Field("repeats", "must be from 1 to %d", maxRepeats)
	case l.trials() > runspec.MaxItems:
		return fault.New(fault.TooLarge, "too_large", "repeats: %d items, in %d arms, %d times each, make %d trials, and the limit is %d",
			l.Items, len(l.Arms), l.Repeats, l.trials(), runspec.MaxItems)
	}
	names := l.armNames()
	for i, arm := range l.Arms {
		var err error
		switch {
		case arm.Name == "" || slices.Index(names, arm.Name) != i:
			err = fault.Field("name", "each arm needs one of its own")
		case arm.Prompt != "" || arm.Data != nil:
			err = fault.Field("prompt", "that and data are the item's: an arm can set system_prompt")
		}
		if err = cmp.Or(err, runspec.CheckLabel("name", arm.Name), arm.CheckOptions()); err != nil {
			return within(fmt.Sprintf("arms[%d]", i), err)
		}
	}
	return nil
}

// inEachArm visits an item as each arm runs it, and says which arm an error is about.
func (n *NewBatch) inEachArm(item runspec.Spec, visit func(runspec.Spec) error) error {
	if len(n.Arms) == 0 {
		return visit(item.Over(n.Defaults))
	}
	for _, arm := range n.Arms {
		if err := visit(arm.Over(item.Over(n.Defaults))); err != nil {
			return within(fmt.Sprintf("in the arm %.60q", arm.Name), err)
		}
	}
	return nil
}
