package core_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/turn"
)

func TestTurnsThatAreOnlyInTheLogAreTheSameAsThoseThatWereRecorded(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.sleep(time.Second)
		s.send(id, "one", "two", "three")
		s.steer(id, "kept for a turn of its own")
		for range 2 {
			s.sleep(2 * time.Second)
			s.succeed()
		}
		s.sleep(2 * time.Second)
		s.cancel(id)
		recorded := s.turns(id)
		require.Len(t, recorded, 4)
		assert.Equal(t, "running", recorded[3].Status)

		// As format 1 left it.
		s.exec(`DELETE FROM turns`)
		s.exec(`DELETE FROM turns_indexed`)
		s.exec(`UPDATE blocks SET private = json_remove(private, '$.turn.id', '$.format')`)
		indexed := s.turns(id)
		for i := range recorded {
			assert.Equal(t, "not_recorded", indexed[i].NoSnapshot.Code)
			recorded[i].NoSnapshot = indexed[i].NoSnapshot
		}
		assert.Equal(t, recorded, indexed)

		s.sleep(2 * time.Second)
		s.succeed()
		s.send(id, "five")
		page, next, err := s.Engine.Turns(t.Context(), id, turn.Query{Page: blocks.Page{Limit: 1, Cursor: "3"}})
		require.NoError(t, err)
		assert.Equal(t, []string{"three"}, page[0].MessageIDs)
		assert.Equal(t, "ok", page[0].Status)
		assert.Equal(t, "4", *next)
	})
}

func TestAForkInheritsTurnsAndNotTheirCost(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one")
		s.succeed()
		fork, err := s.Engine.Fork(t.Context(), id, engine.NewFork{})
		require.NoError(t, err)
		s.send(fork.ID, "two")
		s.succeed()

		turns := s.turns(fork.ID)
		require.Len(t, turns, 2)
		assert.Zero(t, turns[0].Usage)
		assert.Equal(t, s.block(fork.ID).Usage.Own, turns[1].Usage)
		assert.Equal(t, "model", turns[1].Model)
	})
}

func TestNoDamagedRowKeepsTheServerFromStarting(t *testing.T) {
	for _, damage := range []string{"null", `{"cut short`, "17"} {
		t.Run(damage, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *server) {
				record, private, whole := s.newSession(), s.newSession(), s.newSession()
				s.send(record, "one", "two")
				s.send(private, "three")
				run := s.run(runspec.Spec{Prompt: "four"})
				batch, err := s.Batches.CreateBatch(t.Context(), batches.NewBatch{Items: []batches.RawItem{{RawMessage: []byte(`{"agent":"demo","prompt":"five"}`)}}})
				require.NoError(t, err)
				s.sleep(0)
				s.exec(`UPDATE blocks SET record = ? WHERE id = ?`, damage, record)
				s.exec(`UPDATE blocks SET private = ? WHERE id = ?`, damage, private)
				s.exec(`UPDATE messages SET attachments = ? WHERE id = 'two'`, damage)
				s.exec(`UPDATE runs SET options = ?`, damage)
				s.exec(`UPDATE batches SET record = ?`, damage)
				s.crash()
				s.succeed()

				s.send(whole, "six")
				assert.Equal(t, []string{"one", "three", "six"}, s.host.received())
				assert.Equal(t, "one", s.events(record)[0].Text.String())
				assert.Equal(t, blocks.MessageHeld, s.message(record, "two").State)
				assert.Equal(t, event.CodeStorage, s.block(run).Result.Error.Code)
				batch, err = s.Batches.Batch(batch.ID)
				require.NoError(t, err)
				assert.True(t, batch.NeedsPerson())
				require.NoError(t, s.Engine.Delete(t.Context(), record, ""))

				var sources []string
				require.NoError(t, s.Env.DB.Read.Select(&sources, `SELECT source FROM set_aside WHERE content = ? ORDER BY source`, []byte(damage)))
				assert.Equal(t, []string{"batches.record", "blocks.private", "blocks.record", "messages.attachments", "runs.options"}, sources)
				assert.Contains(t, s.log.String(), "set_aside")
			})
		})
	}
}

func TestWhatCannotBeEncodedIsNotStored(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		require.Error(t, s.Env.DB.Write(func(tx *db.Tx) error {
			return s.Env.Blocks.Edit(tx, id, func(b *blocks.Block) { b.Usage.Own.CostUSD = new(math.Inf(1)) })
		}))
		s.send(id, "one")
		a := s.agent()
		absurd := event.Spend{"model": {InputTokens: math.MaxInt64, OutputTokens: 20, CostUSD: new(math.MaxFloat64)}}
		s.host.set(func() {
			a.print(object{"end": object{"result": event.Result{Status: event.StatusOK}, "spend": absurd, "messages": 1}})
		})
		s.sleep(0)
		assert.Equal(t, event.Usage{OutputTokens: 20, CostUSD: new(0.02), Estimated: true, Incomplete: true}, s.block(id).Usage.Own)
	})
}

func TestANestedUpdateOfOneBlockIsAnError(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id, store := s.newSession(), s.Env.Blocks
		require.ErrorContains(t, s.Env.DB.Write(func(tx *db.Tx) error {
			_, err := store.Update(tx, id, func(*blocks.Block) error {
				return store.Edit(tx, id, func(b *blocks.Block) { b.Name = "lost" })
			})
			return err
		}), "another update")
		s.send(id, "it can still be changed")
	})
}
