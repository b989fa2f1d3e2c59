package webhooks

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
)

// counter is a receiver that takes every notice.
type counter struct{ atomic.Int64 }

func (c *counter) RoundTrip(*http.Request) (*http.Response, error) {
	c.Add(1)
	return httptest.NewRecorder().Result(), nil
}

func TestADeliveryThatCannotBeRecordedIsNotMadeAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database, received := dbtest.Open(t), new(counter)
		m, err := Open(Config{DB: database, Transport: received})
		require.NoError(t, err)
		m.Start()
		defer m.Close()
		hook, err := m.Add(NewWebhook{URL: "http://127.0.0.1/phone"})
		require.NoError(t, err)
		change := func(statement string) {
			require.NoError(t, database.Write(func(tx *db.Tx) error { return tx.Do(statement) }))
		}

		change(`CREATE TRIGGER refuse BEFORE UPDATE ON deliveries BEGIN SELECT raise(FAIL, 'no room'); END`)
		require.NoError(t, database.Write(func(tx *db.Tx) error { return m.notify(tx, Notice{Type: BlockDone, Timestamp: db.Now()}) }))
		time.Sleep(time.Minute)
		change(`DROP TRIGGER refuse`)
		time.Sleep(time.Minute)

		assert.EqualValues(t, 1, received.Load())
		list, _, err := m.Deliveries(hook.ID, blocks.Page{Limit: 1})
		require.NoError(t, err)
		assert.Equal(t, Delivered, list[0].State)
	})
}
