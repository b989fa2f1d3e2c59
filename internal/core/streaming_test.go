package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/event"
)

func TestAgentsThatStreamSaveTheirTextTogetherEverySecond(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		const agents, rounds, pause = 10, 30, 10 * time.Millisecond
		s.config.MaxAgents = agents
		s.restart()
		var ids []string
		for range agents {
			ids = append(ids, s.newSession())
			s.send(ids[len(ids)-1], "go")
			s.sleep(70 * time.Millisecond)
		}
		for _, a := range s.host.live() {
			s.do(a.stream) // the first delta is news of its own: the model has answered
			s.sleep(70 * time.Millisecond)
		}

		momentsWithCommits := 0
		for range rounds {
			for _, a := range s.host.live() {
				before := s.Env.DB.Stats().Commits
				s.do(a.stream)
				if s.sleep(pause); s.Env.DB.Stats().Commits > before {
					momentsWithCommits++
				}
			}
		}
		assert.Equal(t, int(agents*rounds*pause/time.Second), momentsWithCommits)

		s.sleep(time.Second)
		s.crash()
		for _, id := range ids {
			var kept strings.Builder
			for _, ev := range s.events(id) {
				if ev.Type == event.TypeText && ev.Partial {
					kept.WriteString(ev.Text.String())
				}
			}
			assert.Equal(t, strings.Repeat("so", 1+rounds), kept.String())
		}
	})
}
