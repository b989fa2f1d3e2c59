package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

const scriptedPermissionRequest = `out {"type":"control_request","request_id":"r1","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"ls"}}}`

func TestASocketThatDropsGoesOnFromItsLastEvent(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	tab := s.Dial("block_id=" + id)
	s.Send(id, testkit.Lines("flood 9 300", "await dropped", "flood 10 300", "await back", "flood 9 300"))
	tab.Until("ten events", func(testkit.Frame) bool { return len(tab.Events) == 10 })
	tab.Drop()
	testkit.WriteFile(t, filepath.Join(s.Work, "dropped"), "")

	again := s.Dial("")
	again.Send(testkit.JSON{"type": "subscribe", "block_id": id, "after": 10})
	testkit.WriteFile(t, filepath.Join(s.Work, "back"), "")
	again.UntilEvent(event.TypeResult)
	assert.Len(t, again.Events, 20)
	assert.Equal(t, s.Events(id), append(tab.Events, again.Events...))
}

func TestALateJoinerGetsTheUnfinishedTextWhole(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	early := s.Dial("block_id=" + id)
	s.Send(id, testkit.Lines("delta one,", "delta two,", "await joined", "delta three", "await seen", "say one,two,three"))
	early.UntilDraft("one,two,")

	late := s.Dial("block_id=" + id)
	late.UntilDraft("one,two,")
	assert.True(t, late.Deltas[0].Replace)
	testkit.WriteFile(t, filepath.Join(s.Work, "joined"), "")
	late.UntilDraft("one,two,three")
	testkit.WriteFile(t, filepath.Join(s.Work, "seen"), "")
	assert.Equal(t, late.Deltas[0].Item, late.UntilEvent(event.TypeText).Item)
}

func TestARetriedSendIsOneMessageAndARepeatedOneIsTwo(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	path, once := "/blocks/"+id+"/messages?wait=true", testkit.JSON{"id": "mine/1 ü?", "text": "say once"}
	assert.Equal(t, []int{http.StatusOK, http.StatusOK}, postTogether(s, path, once, once))
	s.Ask(id, "say twice")
	s.Ask(id, "say twice")
	s.Restart()
	assert.Equal(t, "once", s.Post(path, once).Expect(http.StatusOK).Message().Result.Text)
	assert.Equal(t, "once", s.WaitResult(id, "mine/1 ü?").Text)
	s.Post(path, testkit.JSON{"id": "mine/1 ü?", "text": "say another"}).Problem(http.StatusConflict)

	assert.Len(t, s.Messages(id), 3)
	processes := s.ScriptedProcesses(t)
	require.Len(t, processes, 1)
	assert.Equal(t, []string{"say once", "say twice", "say twice"}, processes[0].Prompts)
}

func TestQueuedMessagesCanBeWithdrawnAndStopCancelsTheRest(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	running := s.Send(id, testkit.Lines("touch begun", "hang"))
	withdrawn, left := s.Send(id, "say withdrawn"), s.Send(id, "say left")
	testkit.WaitForFile(t, filepath.Join(s.Work, "begun"))

	s.Delete("/blocks/" + id + "/messages/" + running).Problem(http.StatusConflict)
	s.Delete("/blocks/" + id + "/messages/" + withdrawn).Expect(http.StatusNoContent)
	assert.Equal(t, "idle", s.Control(id, "stop").State)
	assert.Equal(t, event.StatusCancelled, s.WaitResult(id, left).Status)
	assert.Len(t, s.Events(id).OfType(event.TypeUser), 1)
}

func TestARequestOutlastsAReloadAndGetsOneAnswer(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--idle-after", "1ms", "--stall-after", "1ms")
	id := s.NewBlock(nil)
	waited := s.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": testkit.Lines(scriptedPermissionRequest, "read")})
	message := waited.Expect(http.StatusAccepted).Message()
	assert.Equal(t, "needs_input", message.Reason.Code)

	card := s.Dial("block_id=" + id).UntilEvent(event.TypeRequest)
	assert.Equal(t, []event.Event{card}, s.Block(id).Requests)
	statuses := postTogether(s, "/blocks/"+id+"/requests/"+card.RequestID, testkit.JSON{"decision": "allow"}, testkit.JSON{"decision": "deny"})
	assert.ElementsMatch(t, []int{http.StatusOK, http.StatusConflict}, statuses)
	s.WaitResult(id, message.ID)

	won := []string{"allow", "deny"}[slices.Index(statuses, http.StatusOK)]
	inputs := "[" + strings.Join(s.ScriptedProcesses(t)[0].Inputs, ",") + "]"
	assert.JSONEq(t, fmt.Sprintf("[%q]", won), gjson.Get(inputs, "#.response.response.behavior").Raw)
	assert.Equal(t, []event.Outcome{event.Outcome(won)}, s.Events(id).Outcomes(event.TypeRequestResolved))
}

func TestADeadAgentsRequestExpires(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	script := testkit.Lines(scriptedPermissionRequest, "read")
	message := s.Send(id, script)
	card := s.WaitRequest(id)
	require.NoError(t, syscall.Kill(s.Block(id).PID(), syscall.SIGKILL))
	assert.Contains(t, s.WaitResult(id, message).Error.Message, "SIGKILL")
	assert.Equal(t, []event.Outcome{event.Expired}, s.Events(id).Outcomes(event.TypeRequestResolved))

	// The next process asks under the same id of its own, and the old card must not answer it.
	s.Send(id, script)
	s.WaitRequest(id)
	s.Post("/blocks/"+id+"/requests/"+card.RequestID, testkit.JSON{"decision": "allow"}).Problem(http.StatusConflict)
	assert.Equal(t, "needs_input", s.Block(id).State)
}

func TestEventsArePagedAndFollowed(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	s.Ask(id, "flood 298 300")
	seqs := func(query string) (first, last int64) {
		page := s.Get("/blocks/" + id + "/events?" + query).Expect(http.StatusOK).Field("events.#.seq").Array()
		return page[0].Int(), page[len(page)-1].Int()
	}
	for query, want := range map[string][2]int64{"": {101, 300}, "after=0": {1, 200}, "before=11&limit=3": {8, 10}, "after=5&before=9": {6, 8}} {
		first, last := seqs(query)
		assert.Equal(t, want, [2]int64{first, last}, query)
	}

	s.Send(id, "say followed")
	lines := strings.Split(strings.TrimSpace(string(s.Get("/blocks/"+id+"/events?after=300&follow=true&until=result").Body)), "\n")
	require.Len(t, lines, 3)
	assert.Equal(t, "result", gjson.Get(lines[2], "type").Str)
}
