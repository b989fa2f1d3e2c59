package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func notSentNotices(s *testkit.Server, id string) testkit.Events {
	return slices.DeleteFunc(s.Events(id).OfType(event.TypeNotice), func(ev event.Event) bool { return ev.Outcome != "not_sent" })
}

func TestStopSaysWhichMessagesWereNotSent(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id, working := s.NewBlock(nil), testkit.Lines("say working", "hang")
	s.Send(id, working)
	s.WaitEvent(id, event.TypeText, "working")
	texts := []string{"say one", "say " + strings.Repeat("long ", 1000) + "two"}
	queued := []string{s.Send(id, texts[0]), s.Send(id, texts[1])}

	s.Control(id, "stop")
	s.Control(id, "stop") // with nothing more to say
	s.Restart()

	notices := notSentNotices(s, id)
	require.Len(t, notices, 1)
	assert.Equal(t, queued, notices[0].MessageIDs)
	for i, message := range queued {
		m := s.Get("/blocks/" + id + "/messages/" + message).Message()
		assert.Equal(t, texts[i], m.Text)
		assert.Equal(t, event.StatusCancelled, m.Result.Status)
	}
	s.Ask(id, "say again")
	var prompts []string
	for _, process := range s.ScriptedProcesses(t) {
		prompts = append(prompts, process.Prompts...)
	}
	assert.Equal(t, []string{working, "say again"}, prompts)
}
