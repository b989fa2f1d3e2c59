package fact_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/fact"
)

func TestTheOutboxDeliversWhatWasCommittedUntilThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database, done := dbtest.Open(t), make(chan string, 10)
		open := func(fails string) (*fact.Bus, *fact.Outbox) {
			bus, outbox := new(fact.Bus), fact.NewOutbox(database, zerolog.Nop())
			fact.Consume(bus, outbox, "test", func(_ context.Context, f fact.WorkspaceReleased) error {
				if f.WorkspaceID == fails {
					return assert.AnError
				}
				done <- f.WorkspaceID
				return nil
			})
			outbox.Start()
			return bus, outbox
		}
		bus, outbox := open("offline")
		publish := func(id string, outcome error) {
			_ = database.Write(func(tx *db.Tx) error {
				assert.NoError(t, bus.Publish(tx, fact.WorkspaceReleased{WorkspaceID: id}))
				return outcome
			})
		}
		publish("offline", nil)
		publish("rolled back", assert.AnError)
		publish("easy", nil)
		time.Sleep(time.Hour)
		require.NoError(t, outbox.Close())
		require.Len(t, done, 1)
		assert.Equal(t, "easy", <-done)

		_, outbox = open("")
		time.Sleep(time.Hour)
		require.NoError(t, outbox.Close())
		require.Len(t, done, 1)
		assert.Equal(t, "offline", <-done)
	})
}
