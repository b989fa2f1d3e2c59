package turn

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
	"github.com/belay/belay/internal/event"
)

func saying(size int) (e entry) {
	e.open().events.Add(event.Event{Type: event.TypeText, Text: event.TextOf(strings.Repeat("x", size))})
	return e
}

func TestFloodsShareOneBacklogAndDoNotHoldUpAQuietAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const floods, entries, size = 8, 20, 100_000
		database, slowDisk := dbtest.Open(t), make(chan struct{})
		env := &Env{DB: database, Files: filestore.New(database)}
		database.Submit(func(*db.Tx) error { <-slowDisk; return nil }, func(error) {})

		var agents sync.WaitGroup
		for n := range floods {
			agents.Go(func() {
				j := newJournal(env, strconv.Itoa(n), nil)
				for range entries {
					j.submit(saying(size))
				}
				assert.NoError(t, j.sync())
			})
		}
		synctest.Wait()
		assert.InDelta(t, maxBacklog, env.backlog.Load(), floods*size*1.01)

		quiet := newJournal(env, "quiet", nil)
		quiet.submit(saying(100))
		quiet.submit(saying(100))
		close(slowDisk)
		agents.Wait()
		assert.NoError(t, quiet.sync())
		assert.Zero(t, env.backlog.Load())
	})
}
