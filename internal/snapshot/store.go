package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Store is the snapshots of one working tree. Its first use makes it, and removing Dir ends it.
type Store struct {
	Host proc.Host `json:"-"`
	// Dir holds the store, as a bare repository.
	Dir string
	// Top is the top of the working tree.
	Top string
	// Cwd is a directory that a restore leaves in place even if it is empty.
	Cwd string
}

// Taken is a new snapshot.
type Taken struct {
	ID     ID
	Commit string
}

// Take returns a snapshot of the working tree as it is.
func (s Store) Take(ctx context.Context) (Taken, error) {
	return call[Taken](ctx, s, request{Op: opTake})
}

// Compared is a new snapshot, and how it differs from an earlier one.
type Compared struct {
	Taken
	Change                      ID
	Files, Additions, Deletions int
	// Untidy says that it is time to call Tidy.
	Untidy bool
}

// TakeAndCompare is Take, and also keeps the change since an earlier snapshot. limit is as for Tidy.
func (s Store) TakeAndCompare(ctx context.Context, earlier ID, limit int64) (Compared, error) {
	return call[Compared](ctx, s, request{Op: opCompare, Limit: limit}, earlier)
}

// Paths returns the files that some changes touch.
func (s Store) Paths(ctx context.Context, changes ...ID) ([]Path, error) {
	return call[[]Path](ctx, s, request{Op: opPaths}, changes...)
}

// Trees are two git trees in the store, which hold only the files that a change touches.
type Trees struct {
	Before, After ID
	// LeftOut are the files that it touches and that were too large to keep.
	LeftOut []File
}

// Trees returns a change in a form that git can show.
func (s Store) Trees(ctx context.Context, change ID) (Trees, error) {
	return call[Trees](ctx, s, request{Op: opTrees}, change)
}

// Plan is what it takes to undo some changes.
type Plan struct {
	// Change is for Apply. It is empty if there is nothing to do, or there are conflicts.
	Change ID
	Files  []File
	// LeftOut stay as they are, since some version of each was too large to keep.
	LeftOut []Path
	// Conflicts have been changed since, in a way that cannot be kept.
	Conflicts []Path
}

// File is one file of a change.
type File struct {
	Path Path
	// Status is added, modified or deleted.
	Status string
}

// PlanUndo works out how to undo some changes, given oldest first, and keep all other edits. It changes no file.
func (s Store) PlanUndo(ctx context.Context, changes ...ID) (Plan, error) {
	return call[Plan](ctx, s, request{Op: opPlan}, changes...)
}

// Apply makes a planned change, unless any of its files is no longer as it was then.
// After any other error, part of it may have been made: call RollBack.
func (s Store) Apply(ctx context.Context, change ID) error {
	_, err := call[any](ctx, s, request{Op: opApply}, change)
	return err
}

// RollBack takes back as much of a planned change as was made. It is safe to repeat.
func (s Store) RollBack(ctx context.Context, change ID) error {
	_, err := call[any](ctx, s, request{Op: opRollBack}, change)
	return err
}

// CheckOut gives the working tree, which must be a new one of the same repository, the files of a snapshot.
func (s Store) CheckOut(ctx context.Context, snapshot ID) error {
	_, err := call[any](ctx, s, request{Op: opCheckOut}, snapshot)
	return err
}

// Tidy packs the store, if that is worth it, and, if it takes more than limit bytes, drops its oldest snapshots and changes. It returns those.
// Only one may run at a time.
func (s Store) Tidy(ctx context.Context, limit int64) ([]ID, error) {
	return call[[]ID](ctx, s, request{Op: opTidy, Limit: limit})
}

func call[Value any](ctx context.Context, s Store, r request, ids ...ID) (value Value, err error) {
	r.Store = s
	args := []string{Subcommand, string(event.JSON(r))}
	for _, id := range ids {
		args = append(args, string(id))
	}
	out, err := s.Host.Run(ctx, proc.Command{Path: proc.Self, Args: args, Dir: "/"})
	if err != nil {
		return value, fmt.Errorf("reach the snapshots of %s: %w", s.Top, err)
	}
	var answer reply[Value]
	if json.Unmarshal(out.Stdout, &answer) != nil {
		return value, fault.New(fault.Conflict, CodeFailed, "Belay on that machine gave no answer, as one of an earlier release does (exit status %d: %s)",
			out.Code, event.Headline(strings.TrimSpace(string(out.Stderr)), 200))
	}
	if answer.Error != nil {
		return value, answer.Error
	}
	return answer.Value, nil
}

// maxNamed is how many files an error's text names.
const maxNamed = 20

// Conflict returns the error for files that cannot be restored. why completes "these files".
func Conflict(why string, paths []Path) error {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = string(path)
	}
	list := strings.Join(names[:min(len(names), maxNamed)], ", ")
	if more := len(names) - maxNamed; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	detail := fmt.Sprintf("these files %s: %s. Nothing was changed", why, list)
	return &fault.Error{Kind: fault.Conflict, Code: codeConflict, Detail: detail, Files: names}
}

// IsConflict reports whether an error is one of Conflict's.
func IsConflict(err error) bool { return fault.HasCode(err, codeConflict) }
