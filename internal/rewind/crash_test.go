package rewind_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/filestore"
)

// outline is all that a rewind changes.
type outline struct {
	files     map[string]string
	sessionID string
	lastSeq   int64
	mirrors   []filestore.FileInfo
	rewinding bool
}

func (s *server) outline(id string) outline {
	b := s.block(id)
	mirrors, err := filestore.ListFiles(s.Env.DB.Read, id, "mirror/")
	require.NoError(s.t, err)
	for i := range mirrors {
		mirrors[i].Size = 0
	}
	return outline{s.files(), b.SessionID(), b.LastSeq, mirrors, b.Private.Rewinding}
}

// crashAtEachStep has the server die at the first step of an operation where it has not died yet, until that gets through.
// Steps are known by name, since a mirror is also read in the background, and so their number varies.
func (s *server) crashAtEachStep(id string, operation func() error) (steps []string) {
	before := s.outline(id)
	for {
		var mu sync.Mutex
		var latest, fatal string
		s.onStep(func(_ context.Context, step string) error {
			mu.Lock()
			defer mu.Unlock()
			if step != "before mirror" {
				latest = step
			} else if latest != "" {
				step = latest + ", " + step
			}
			if fatal == "" && slices.Contains(steps, step) {
				return nil
			}
			fatal = cmp.Or(fatal, step)
			_ = s.Env.DB.Close()
			return errors.New("the server is dead")
		})
		err := operation()
		if err == nil {
			s.host.around.Store(nil)
			return steps
		}
		s.crash()
		require.NotEmpty(s.t, fatal, "it failed for another reason: %v", err)
		require.Equal(s.t, before, s.outline(id), "after a crash %s", fatal)
		steps = append(steps, fatal)
	}
}

func TestARewindAndItsUndoAreWholeOrAbsentAfterACrashAtAnyStep(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	_, err := s.Engine.Stop(t.Context(), id)
	require.NoError(t, err)

	steps := s.crashAtEachStep(id, func() error {
		_, err := s.tryRewind(id, 2, everything)
		return err
	})
	assert.Subset(t, steps, []string{"before plan", "after plan, before mirror", "before apply", "after apply"})
	s.crash()
	assert.Equal(t, nuts[:1], s.nutsOnDisk())
	assert.Equal(t, nuts[:1], s.remembers(id, nuts...))

	steps = s.crashAtEachStep(id, func() error {
		_, err := s.Rewinder.Undo(t.Context(), id)
		return err
	})
	assert.Contains(t, steps, "after apply")
	s.crash()
	assert.Equal(t, nuts[:3], s.nutsOnDisk())
	assert.Equal(t, nuts[:3], among(s.ask(id, "recall"), nuts...))
}

func TestARewindThatFailsIsTakenBackBeforeTheNextTurn(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	var broken atomic.Bool
	s.onStep(func(_ context.Context, step string) error {
		if step == "after apply" {
			broken.Store(true)
		}
		if broken.Load() {
			return errors.New("the disk has gone")
		}
		return nil
	})
	_, err := s.tryRewind(id, 2, everything)
	require.ErrorContains(t, err, "the disk has gone")
	s.send(id, "run ls > ../seen", "recall")
	assert.True(t, s.block(id).HasReason("rewinding"))

	broken.Store(false)
	s.settle(id)
	assert.Equal(t, nuts[:3], among(s.sh("cat ../seen"), nuts...))
	assert.Equal(t, nuts[:3], among(s.block(id).Result.Text, nuts...))
}
