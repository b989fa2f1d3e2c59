package compat

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestEveryReleasesDataOpensWholeAndGoesOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		s, was := unpack(t, release, "crashed")
		mirrors := savedMirrors(t, s)
		s.Configure(scriptedProfile(t))
		s.Start()

		was.check(t, s)
		assert.Len(t, s.Get(strings.TrimPrefix(was.Blob.URL, "/api/v1")).Body, was.Blob.Bytes)
		testkit.WaitFor(t, "the index", func() bool { return s.Get("/search?q=marmalade").Field("hits.#").Int() > 0 })
		repeatRequests(t, s, was.Accepted)
		checkMirrorsLoad(t, s, mirrors, was.IDs["talk"], was.IDs["demo"])

		checkCutWork(t, s, was.IDs)
		resumeWork(t, s, was.IDs)
		for _, name := range []string{"claude", "codex", "pi", "gemini", "adopted", "talk", "fork", "lead", "run", "held", "cut", "asking", "cut run"} {
			assert.NotEmpty(t, s.CheckTurns(was.IDs[name]), name)
		}
		finishTasks(t, s, &was)
		deleteWorkspaces(t, s, &was)
	})
}

// checkCutWork checks what the start made of the work that the crash cut.
func checkCutWork(t *testing.T, s *testkit.Server, ids map[string]string) {
	for _, name := range []string{"cut", "asking", "cut subagent", "cut run"} {
		assert.Equal(t, event.StatusInterrupted, s.Block(ids[name]).Result.Status, name)
	}
	for _, name := range []string{"held", "cut", "asking", "cut lead"} {
		assert.True(t, s.Block(ids[name]).Interrupted(), name)
	}
	assert.Equal(t, []event.Outcome{"expired"}, s.Events(ids["asking"]).Outcomes(event.TypeRequestResolved))

	run := s.Block(ids["retrying run"])
	if why := run.Reason; why != nil && why.Until != nil && time.Until(*why.Until) > time.Minute {
		assert.Equal(t, "queued", run.State, "by this machine's clock its wait is not over")
		return
	}
	s.WaitSettled(run.ID)
	assert.Len(t, s.Events(run.ID).OfType(event.TypeResult), 2, "its attempts")
}

// resumeWork takes up what was left. The agents' own files are not here, so a past can only come from the mirror.
func resumeWork(t *testing.T, s *testkit.Server, ids map[string]string) {
	for _, name := range []string{"held", "cut"} {
		id := ids[name]
		assert.Equal(t, "held", s.Messages(id)[2].State, name)
		s.Post("/blocks/"+id+"/resume", nil).Expect(http.StatusAccepted)
		assert.Contains(t, s.WaitSettled(id).Result.Text, "marmalade", name)
		assert.Contains(t, s.Events(id).Outcomes(event.TypeDivider), event.DividerResumed, name)
	}
	s.Patch("/blocks/"+ids["fork"], testkit.JSON{"archived": false}).Expect(http.StatusOK)
	assert.Contains(t, s.Ask(ids["fork"], "recall").Text, "marmalade")
	assert.Equal(t, event.StatusOK, s.Ask(ids["talk"], "run echo marmalade").Status, "it was allowed always")

	s.Send(ids["lead"], `call message_subagent {"name":"middle","message":"say quince"}`)
	s.WaitSettled(ids["lead"])
	heard := s.Events(ids["lead"]).Texts(event.TypeUser)
	assert.Contains(t, heard[len(heard)-1], "quince")

	batch := "/batches/" + ids["paused batch"]
	s.Post(batch+"/resume", nil).Expect(http.StatusOK)
	assert.EqualValues(t, 3, s.Get(batch+"?wait=done").Field("counts.ok").Int())
}

func TestEachCLIResumesFromAReleasesMirror(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		s, was := unpack(t, release, "crashed")
		mirrors, model := savedMirrors(t, s), mockmodel.Start(t)
		s.Configure(s.UseEveryCLI(model.URL))
		s.Start()
		for _, name := range []string{"claude", "codex", "pi", "gemini", "adopted"} {
			id := was.IDs[name]
			checkMirrorsLoad(t, s, mirrors, id)
			before := s.Block(id)
			require.Equal(t, event.StatusOK, s.Ask(id, mockmodel.Script("say again")).Status, name)
			assert.Equal(t, "marmalade", model.LastRequest(t).Last(mockmodel.RoleAssistant), name)
			assert.Equal(t, before.SessionID(), s.Control(id, "stop").SessionID(), name)
			assert.Equal(t, []string{"marmalade", "again"}, s.Events(id).Texts(event.TypeText), name)
		}
	})
}

// The agents are gone, so this is today's worker and drivers on the release's buffer and checkpoints.
func TestOutputThatAReleasesWorkerKeptIsRead(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		s, was := unpack(t, release, "kept")
		checkDriversLoad(t, s)
		s.KeepAgents()
		s.Start()
		require.Len(t, was.Endings, 2*len(everyAgent()))
		for name, id := range was.IDs {
			assert.Equal(t, was.Endings[id], endingOf(s, id), name)
		}
		was.check(t, s)
	})
}
