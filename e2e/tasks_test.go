package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestABackgroundTaskShowsItsOutputAndCanBeStopped(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(testkit.JSON{"allowed_tools": []string{"Bash"}})
	start := func(name string) testkit.Process {
		s.Ask(id, "background echo $$ > "+name+"; echo serving; exec sleep 600")
		return testkit.WaitForPIDFile(t, filepath.Join(s.Work, name))
	}
	first, second := start("first"), start("second")
	require.Equal(t, "waiting", s.Block(id).State)
	pid := s.Block(id).PID()

	task := "/blocks/" + id + "/tasks/" + s.Get("/blocks/"+id).Field("tasks.0.id").Str
	testkit.WaitFor(t, "its output", func() bool { return s.Get(task+"/output").Field("output").Str == "serving\n" })
	assert.JSONEq(t, `["stopped","running"]`, s.Post(task+"/stop", nil).Expect(http.StatusOK).Field("tasks.#.status").Raw)
	testkit.WaitGone(t, first)
	s.Post(task+"/stop", nil).Expect(http.StatusOK)
	s.Get("/blocks/" + id + "/tasks/other/output").Problem(http.StatusNotFound)

	s.Control(id, "cancel")
	testkit.WaitGone(t, second)
	assert.Equal(t, pid, s.WaitState(id, "idle").PID(), "a cancel keeps the process")

	third := start("third")
	s.Patch("/blocks/"+id, testkit.JSON{"allowed_tools": []string{"Edit"}}).Expect(http.StatusOK)
	s.Ask(id, "say in a new process")
	testkit.WaitGone(t, third)
	s.WaitEvent(id, event.TypeNotice, "ended its background tasks")
}

func TestAPendingTimerLeavesItsBlockIdleAndSaysWhenItIsLost(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	s.Ask(id, "timer 1h")
	assert.Equal(t, "idle", s.WaitSettled(id).State)
	assert.Equal(t, "pending", s.Get("/blocks/"+id).Field("tasks.0.status").Str)

	s.Kill9()
	s.Start()
	assert.Equal(t, "lost", s.Get("/blocks/"+id).Field("tasks.0.status").Str)
	s.WaitEvent(id, event.TypeNotice, "will not fire")
}
