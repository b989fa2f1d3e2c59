package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/belay/belay/internal/fault"
)

// Subcommand is the hidden command of this binary that runs Main.
const Subcommand = "snapshot-store"

// op names a method of Store. A worker may be of another release, so a name keeps its meaning.
type op string

const (
	opTake     op = "take"
	opCompare  op = "compare"
	opPaths    op = "paths"
	opTrees    op = "trees"
	opPlan     op = "plan"
	opApply    op = "apply"
	opRollBack op = "roll-back"
	opCheckOut op = "check-out"
	opTidy     op = "tidy"
)

// request is the first argument of Main. The others are ids.
type request struct {
	Store
	Op    op
	Limit int64
}

type reply[Value any] struct {
	Value Value
	Error *fault.Error
}

// Main carries out one method of Store on this machine, and prints its reply.
func Main(args []string, stdout io.Writer) error {
	value, err := serve(args)
	answer := reply[any]{Value: value}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		answer.Error = known
	} else if err != nil {
		answer.Error = &fault.Error{Kind: fault.Conflict, Code: CodeFailed, Detail: err.Error()}
	}
	return json.NewEncoder(stdout).Encode(answer)
}

func serve(args []string) (any, error) {
	var r request
	if len(args) == 0 || json.Unmarshal([]byte(args[0]), &r) != nil {
		return nil, errors.New("this command is for Belay's own use")
	}
	var ids []ID
	for _, id := range args[1:] {
		ids = append(ids, ID(id))
	}
	store, err := openObjects(r.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the store of snapshots: %w", err)
	}
	defer store.close()
	if r.Op == opApply || r.Op == opRollBack {
		if err := store.haveAlone(); err != nil {
			return nil, fmt.Errorf("lock the store of snapshots: %w", err)
		}
	}
	switch r.Op {
	case opPaths:
		return store.paths(ids)
	case opTrees:
		return store.treesOf(ids[0])
	case opTidy:
		return store.tidy(r.Limit)
	}

	tree, err := openTree(store, r.Top, r.Cwd)
	if err != nil && r.Op == opRollBack && isMissing(err) {
		return nil, nil // no files are left to put back
	} else if err != nil {
		return nil, fmt.Errorf("open the working tree: %w", err)
	}
	defer tree.root.Close()
	switch r.Op {
	case opTake:
		_, taken, err := tree.take()
		return taken, err
	case opCompare:
		return tree.takeAndCompare(ids[0], r.Limit)
	case opPlan:
		return tree.planUndo(ids)
	case opApply:
		return nil, tree.apply(ids[0])
	case opRollBack:
		return nil, tree.rollBack(ids[0])
	case opCheckOut:
		return nil, tree.checkOut(ids[0])
	default:
		return nil, fmt.Errorf("this release of Belay cannot %s snapshots", r.Op)
	}
}
