package core_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/turn"
)

var (
	seed   = flag.Uint64("seed", 0, "of the first random story; by default a new one")
	rounds = flag.Int("rounds", 24, "how many random stories to play")
)

func TestASteerThatTheModelNeverGotIsSentAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one")
		s.steer(id, "read")
		s.do(s.agent().readSteers)
		s.steer(id, "unread")
		s.post(id, engine.NewMessage{Text: "now", Mode: blocks.ModeNow})
		s.do(s.agent().readSteers)
		s.succeed()

		assert.Equal(t, []string{"one", "read", "now", "unread"}, s.host.received())
		assert.Equal(t, []string{"unread"}, s.notices(id, event.Returned))
		turns := s.turns(id)
		require.Len(t, turns, 2)
		assert.Equal(t, []string{"one", "read"}, turns[0].MessageIDs)
		assert.Equal(t, []string{"now", "unread"}, turns[1].MessageIDs)
	})
}

func TestARecordOfThePastLeavesOutWhatTheModelNeverGot(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one")
		s.steer(id, "returned")
		s.cancel(id)
		s.steer(id, "dropped")
		s.stop(id)
		s.host.set(func() { s.host.rejectsResume = true })
		s.send(id, "two")

		record := s.host.received()[2]
		assert.Equal(t, 1, strings.Count(record, "returned"), record)
		assert.NotContains(t, record, "dropped")
	})
}

// story plays random orders against one session.
type story struct {
	*server
	id    string
	sent  map[string]blocks.Mode
	steps []string
}

func (p *story) step(random *rand.Rand) {
	send := func(mode blocks.Mode, notBefore *time.Time) func() {
		return func() {
			text := fmt.Sprintf("<%d>", len(p.sent))
			p.post(p.id, engine.NewMessage{Text: text, Mode: mode, NotBefore: notBefore})
			p.sent[text] = mode
		}
	}
	agents := func(act func(*fakeAgent)) func() {
		return func() {
			for _, a := range p.host.live() {
				p.do(func() { act(a) })
			}
		}
	}
	slowly := func(call *chan struct{}) func() {
		return func() { time.AfterFunc(time.Second, p.pauseQuietly(call)) }
	}
	steps := []struct {
		name   string
		weight int
		play   func()
	}{
		{"send", 5, send(blocks.ModeQueue, nil)},
		{"steer", 5, send(blocks.ModeSteer, nil)},
		{"now", 2, send(blocks.ModeNow, nil)},
		{"later", 1, send(blocks.ModeQueue, new(time.Now().Add(3*time.Second)))},
		{"cancel", 2, func() { p.cancel(p.id) }},
		{"stop", 1, func() { p.stop(p.id) }},
		{"read", 2, agents((*fakeAgent).readSteers)},
		{"succeed", 4, agents((*fakeAgent).succeed)},
		{"limit", 1, agents(func(a *fakeAgent) { a.finish(limited(new(time.Now().Add(time.Hour)))) })},
		{"exit", 1, agents(func(a *fakeAgent) { a.exit(proc.Exit{Code: 1}) })},
		{"stubborn", 1, func() { p.host.set(func() { p.host.stubborn = !p.host.stubborn }) }},
		{"slow preparation", 1, slowly(&p.host.slowStat)},
		{"slow start", 1, slowly(&p.host.slowStart)},
		{"sleep", 2, func() { p.sleep(4 * time.Second) }},
		{"restart", 1, p.restart},
		{"crash", 1, func() { p.sleep(11 * time.Second); p.crash() }}, // after any order has had its answer
	}
	for {
		if chosen := steps[random.IntN(len(steps))]; random.IntN(5) < chosen.weight {
			p.steps = append(p.steps, chosen.name)
			chosen.play()
			return
		}
	}
}

// drain lets everything that can still run do so.
func (p *story) drain() {
	p.sleep(time.Minute)
	p.host.set(func() { p.host.stubborn = false })
	p.send(p.id, "last") // which releases what is held
	p.answerAll()
	p.sleep(time.Hour) // a scheduled message may have been put off to the end of a limit
	p.answerAll()
}

func (p *story) answerAll() {
	for range len(p.sent) + 2 {
		for _, a := range p.host.live() {
			p.do(a.succeed)
		}
	}
}

func (p *story) check(t *testing.T) {
	b := p.block(p.id)
	require.Equal(t, blocks.Idle, b.State)
	require.Zero(t, b.Pending)
	notSent := p.notices(p.id, event.NotSent)
	for text, mode := range p.sent {
		// A record of the past quotes earlier messages before the one that it is sent with.
		got := len(slices.DeleteFunc(p.host.received(), func(prompt string) bool { return !strings.HasSuffix(prompt, text) }))
		m := p.message(p.id, text)
		switch status := m.Result.Status; {
		case slices.Contains(notSent, text):
			assert.Zero(t, got, "%s is said not to have been sent", text)
		case status == event.StatusOK:
			assert.Equal(t, 1, got, "%s was answered", text)
		case got == 0 && status != event.StatusInterrupted:
			assert.True(t, p.beganItsTurn(text), "%s (%s) is in the transcript of a turn that went on without it", text, mode)
		default:
			assert.LessOrEqual(t, got, 1, text)
		}
	}

	var total event.Usage
	events, last := p.events(p.id), int64(0)
	for i, each := range p.turns(p.id) {
		assert.EqualValues(t, i+1, each.N)
		assert.Greater(t, each.FirstSeq, last)
		assert.Equal(t, event.TypeResult, events[each.LastSeq-1].Type)
		total, last = total.Plus(each.Usage), each.LastSeq
	}
	assert.Equal(t, b.Usage.Own, total)
}

// beganItsTurn reports whether a message was the prompt of its turn, whose own failure then shows that it had no answer.
func (p *story) beganItsTurn(messageID string) bool {
	return slices.ContainsFunc(p.turns(p.id), func(t turn.Turn) bool { return slices.Index(t.MessageIDs, messageID) == 0 })
}

func TestEveryMessageReachesTheAgentOnceOrIsVisiblyNotSent(t *testing.T) {
	t.Parallel()
	first := cmp.Or(*seed, rand.Uint64()>>1)
	for seed := first; seed < first+uint64(*rounds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *server) {
				random := rand.New(rand.NewPCG(seed, 0))
				s.host.set(func() { s.host.durable = random.IntN(2) == 0 })
				p := &story{server: s, id: s.newSession(), sent: map[string]blocks.Mode{}}
				defer func() { t.Logf("-seed %d -rounds 1: %s", seed, strings.Join(p.steps, ", ")) }()
				for range 40 {
					p.step(random)
				}
				p.drain()
				p.check(t)
			})
		})
	}
}
