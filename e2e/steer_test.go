package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestASteerDuringALongCommandReachesTheModelOnceHoweverTheTurnIsCut(t *testing.T) {
	forEachAgent(t, func(t *testing.T, c *trial) {
		if !c.can.Steer || c.model == nil {
			t.Skip("it cannot be steered, or has no model to ask")
		}
		id := c.NewBlock(nil)
		steerDuringCommand := func(word string) string {
			c.startCommand(id, "exec sleep 600")
			steer := c.Post("/blocks/"+id+"/messages", testkit.JSON{"text": word, "mode": "steer"}).Expect(http.StatusAccepted).Message().ID
			c.WaitEvent(id, event.TypeUser, word)
			return steer
		}

		steer := steerDuringCommand("quokka")
		c.Control(id, "cancel")
		c.WaitResult(id, steer)

		steer = steerDuringCommand("wombat")
		c.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "Do this instead.", "mode": "now"}).Expect(http.StatusAccepted)
		c.WaitResult(id, steer)

		steer = steerDuringCommand("numbat")
		c.Control(id, "stop")
		dropped := slices.ContainsFunc(c.Events(id).OfType(event.TypeNotice), func(ev event.Event) bool {
			return ev.Outcome == event.NotSent && slices.Contains(ev.MessageIDs, steer)
		})

		past := c.past(id)
		assert.Equal(t, 1, strings.Count(past, "quokka"))
		assert.Equal(t, 1, strings.Count(past, "wombat"))
		assert.Equal(t, dropped, !strings.Contains(past, "numbat"))
	})
}
