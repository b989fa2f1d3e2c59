package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestAbsurdPricesAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Configure("[agents.demo]\nprices = { input = 1.7e308, output = 1.7e308 }\n")
	output, status := s.Run("--listen", "127.0.0.1:0")
	assert.Positive(t, status)
	assert.Contains(t, output, "line 2: agents.demo.prices.input")
	assert.Contains(t, output, "line 2: agents.demo.prices.output")
}

func TestADamagedRowIsSetAsideAndTheRestIsServed(t *testing.T) {
	t.Parallel()
	// Each update damages what is named victim, which was at work when the server was killed.
	for name, update := range map[string]string{
		"a block's record":  `UPDATE blocks SET record = ? WHERE record ->> 'name' = 'victim' AND kind = 'session'`,
		"a block's private": `UPDATE blocks SET private = ? WHERE record ->> 'name' = 'victim' AND kind = 'session'`,
		"a message":         `UPDATE messages SET attachments = ? WHERE id = 'victim'`,
		"a run":             `UPDATE runs SET options = ? WHERE client_id = 'victim'`,
		"a batch":           `UPDATE batches SET record = ? WHERE client_id = 'victim'`,
	} {
		for _, damage := range []string{"null", `{"torn`} {
			t.Run(name+" is "+damage, func(t *testing.T) {
				t.Parallel()
				s := testkit.StartServer(t)
				sound := s.NewBlock(nil)
				s.Ask(sound, "say marmalade")
				session := startVictims(s)
				s.Kill9()
				database := s.OpenDatabase()
				database.MustExec(update, damage)
				s.Start()

				assert.Contains(t, s.Get("/blocks").Expect(http.StatusOK).Field("blocks.#.id").Raw, sound)
				s.Get("/batches").Expect(http.StatusOK)
				s.Get("/blocks/" + session + "/messages").Expect(http.StatusOK)
				assert.Contains(t, s.Ask(sound, "recall").Text, "marmalade")
				run := s.Post("/runs?wait=done", testkit.JSON{"agent": "demo", "prompt": "say more"}).Block()
				assert.Equal(t, event.StatusOK, run.Result.Status)

				testkit.WaitFor(t, "a copy in set_aside", func() bool {
					var copies int
					return database.Get(&copies, `SELECT count(*) FROM set_aside WHERE CAST(content AS TEXT) = ?`, damage) == nil && copies == 1
				})
				s.Restart()
				assert.Contains(t, s.Log(), "set_aside")
			})
		}
	}
}

// startVictims leaves a session with a queued message, a run and a batch at work, and returns the session.
func startVictims(s *testkit.Server) string {
	working := testkit.Lines("say working", "hang")
	session := s.NewBlock(testkit.JSON{"name": "victim"})
	s.Send(session, working)
	s.WaitEvent(session, event.TypeText, "working")
	s.Post("/blocks/"+session+"/messages", testkit.JSON{"id": "victim", "text": "say later"}).Expect(http.StatusAccepted)

	run := s.Post("/runs", testkit.JSON{"id": "victim", "agent": "demo", "prompt": working, "retries": 1}).Block().ID
	s.WaitEvent(run, event.TypeText, "working")
	item := testkit.JSON{"agent": "demo", "prompt": working}
	s.Post("/batches", testkit.JSON{"id": "victim", "concurrency": 1, "items": []testkit.JSON{item, item}}).Block()
	return session
}
