package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
)

// crowd is a tree that takes two commits to change.
const crowd = 40

// failAt makes the disk full for the first change to a block that is picked out, and for all later ones until mend is called.
func (s *server) failAt(picked func(before, after *blocks.Block) bool) (mend func()) {
	failing, mended := false, false // only the writer uses them
	write := func(change func()) {
		require.NoError(s.t, s.Env.DB.Write(func(*db.Tx) error {
			change()
			return nil
		}))
	}
	write(func() {
		s.Env.Blocks.Observe(func(_ *db.Tx, before, after *blocks.Block) error { // no fact is about every change
			if failing = failing || picked(before, after); failing && !mended {
				return fault.New(fault.StorageFull, "storage_full", "the disk is full")
			}
			return nil
		})
	})
	return func() { write(func() { mended = true }) }
}

func (s *server) count(query string, args ...any) (n int) {
	require.NoError(s.t, s.Env.DB.Read.Get(&n, `SELECT count(*) FROM `+query, args...))
	return n
}

func TestAChangeToATreeThatIsCutShortIsFinished(t *testing.T) {
	stop := func(s *server, lead string) error {
		_, err := s.Engine.Stop(s.t.Context(), lead)
		return err
	}
	isStopped := func(s *server, _ string) {
		assert.Zero(s.t, s.count(`blocks WHERE unsettled`))
		assert.Zero(s.t, s.count(`messages WHERE state != 'done'`))
		assert.Zero(s.t, s.count(`messages WHERE sender != ''`), "no lead is woken")
		assert.Empty(s.t, s.host.live())
	}
	for name, c := range map[string]struct {
		change func(s *server, lead string) error
		// cutAt picks a change to the first or the last subagent, whichever is in the second commit.
		cutAt func(before, after *blocks.Block, isFirst bool) bool
		check func(s *server, lead string)
	}{
		"broadcast": {
			func(s *server, lead string) error {
				_, err := s.Trees.Broadcast(lead, delegate.Broadcast{Text: "more", Target: "all"})
				return err
			},
			func(before, after *blocks.Block, isFirst bool) bool {
				return !isFirst && after.Pending > before.Pending
			},
			func(s *server, _ string) {
				assert.Equal(s.t, crowd, s.count(`message_texts WHERE text = 'more'`))
				assert.Equal(s.t, crowd, s.count(`(SELECT DISTINCT block_id FROM messages WHERE mode = 'steer')`))
			},
		},
		"archive": {
			func(s *server, lead string) error {
				_, err := s.Engine.Patch(s.t.Context(), lead, engine.BlockPatch{Archived: new(true)})
				return err
			},
			func(_, after *blocks.Block, isFirst bool) bool { return !isFirst && after.Archived },
			func(s *server, _ string) { assert.Equal(s.t, 1+crowd, s.count(`blocks WHERE archived`)) },
		},
		"the marks of a stop": {stop, func(_, after *blocks.Block, isFirst bool) bool { return !isFirst && after.Private.Stopping }, isStopped},
		"the end of a stop": {stop, func(before, after *blocks.Block, isFirst bool) bool {
			return isFirst && before.Private.Stopping && !after.Private.Stopping
		}, isStopped},
		"delete": {
			func(s *server, lead string) error { return s.Engine.Delete(s.t.Context(), lead, "") },
			func(_, after *blocks.Block, isFirst bool) bool { return isFirst && after == nil },
			func(s *server, _ string) { assert.Zero(s.t, s.count(`blocks`)+s.count(`messages`)) },
		},
	} {
		for _, cause := range []string{"a crash", "a full disk"} {
			t.Run(name+", by "+cause, func(t *testing.T) {
				inBubble(t, func(t *testing.T, s *server) {
					lead := s.wideLead()
					ids := s.spawnMany(lead, crowd)
					mend := s.failAt(func(before, after *blocks.Block) bool {
						return (before.ID == ids[0] || before.ID == ids[crowd-1]) && c.cutAt(before, after, before.ID == ids[0])
					})
					require.ErrorContains(t, c.change(s, lead), "the disk is full")
					if cause == "a crash" {
						s.crash()
						assert.Empty(t, s.host.live(), "nothing starts unasked")
					} else {
						mend()
						s.sleep(time.Minute)
					}
					c.check(s, lead)
					assert.Zero(t, s.count(`sweeps`))
				})
			})
		}
	}
}

func TestStoppingAScheduledSubagentsLeadWakesNobody(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		child := s.spawn(lead, "task")[0]
		s.finishAll(0)
		s.post(child, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		heard := s.host.received()

		s.stop(lead)
		assert.Equal(t, blocks.MessageDone, s.message(child, "later").State)
		assert.Equal(t, blocks.Idle, s.block(lead).State)
		assert.Equal(t, heard, s.host.received())
	})
}
