package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent/catalog"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/webhooks"
)

const goOn = "A usage limit ended your last turn before it finished. Continue from where you left off."

// withSlots restarts the server with more slots, a second profile called spare, and continue_after_limit as the default or not.
func (s *server) withSlots(slots int, continueAfterLimit bool) {
	agents, err := catalog.New([]config.Profile{{Name: "spare", Driver: "demo"}})
	require.NoError(s.t, err)
	s.config.Agents, s.config.MaxAgents, s.config.ContinueAfterLimit = agents, slots, continueAfterLimit
	s.restart()
}

// working returns the agents that are in a turn, oldest first.
func (s *server) working() (busy []*fakeAgent) {
	live := s.host.live()
	s.host.set(func() { busy = slices.DeleteFunc(live, func(a *fakeAgent) bool { return !a.inTurn }) })
	return busy
}

// refuse ends each turn under way at a limit, a second on, and returns the reset that it named.
func (s *server) refuse(resetsIn time.Duration) time.Time {
	s.sleep(time.Second)
	reset := time.Now().Add(resetsIn).UTC()
	for _, a := range s.working() {
		s.do(func() { a.finish(limited(&reset)) })
	}
	return reset
}

// answerAll lets every turn succeed, until none is left.
func (s *server) answerAll() {
	for busy := s.working(); len(busy) > 0; busy = s.working() {
		s.do(busy[0].succeed)
	}
}

// prompts returns the last line of all that reached a model, and so leaves out any record of the past.
func (s *server) prompts() (lines []string) {
	for _, text := range s.host.received() {
		lines = append(lines, text[strings.LastIndex(text, "\n")+1:])
	}
	return lines
}

func (s *server) patch(id string, patch engine.BlockPatch) {
	_, err := s.Engine.Patch(s.t.Context(), id, patch)
	require.NoError(s.t, err)
	s.sleep(0)
}

func (s *server) resume(id string) {
	_, err := s.Engine.Resume(s.t.Context(), id)
	require.NoError(s.t, err)
	s.sleep(0)
}

func (s *server) batchOf(concurrency int, prompts ...string) func() *batches.Batch {
	request := batches.NewBatch{Defaults: runspec.Spec{Agent: "demo"}, Concurrency: &concurrency}
	for _, prompt := range prompts {
		request.Items = append(request.Items, batches.RawItem{RawMessage: event.JSON(object{"prompt": prompt})})
	}
	created, err := s.Batches.CreateBatch(s.t.Context(), request)
	require.NoError(s.t, err)
	s.sleep(0)
	return func() *batches.Batch {
		b, err := s.Batches.Batch(created.ID)
		require.NoError(s.t, err)
		return b
	}
}

// watch collects the facts of a type from now until the server is restarted.
func watch[F fact.Fact](s *server) *[]F {
	seen := new([]F)
	require.NoError(s.t, s.Env.DB.Write(func(*db.Tx) error { // on the writer, which alone reads the handlers
		fact.Handle(s.Env.Blocks.Facts(), func(_ *db.Tx, f F) error {
			*seen = append(*seen, f)
			return nil
		})
		return nil
	}))
	return seen
}

func TestWithoutTheSettingALimitKeepsTheMessagesForAPerson(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		met, behind := s.newSession(), s.newSession()
		s.send(met, "one", "two")
		s.send(behind, "waits for the slot")
		reset := s.refuse(2 * time.Hour)
		assert.Empty(t, s.host.live())
		s.crash()
		for _, id := range []string{met, behind} {
			b, needs, err := s.Engine.AwaitBlock(t.Context(), id, engine.UntilPersonNeeded)
			require.NoError(t, err)
			assert.Equal(t, blocks.LimitedHeld, b.Limited)
			assert.True(t, b.Attention)
			assert.Equal(t, &reset, needs.Until)
		}

		s.sleep(3 * time.Hour)
		assert.Equal(t, []string{"one"}, s.prompts())
		for _, id := range []string{met, behind} {
			assert.Equal(t, event.ReasonRateLimited, s.block(id).Reason.Code)
			assert.Nil(t, s.block(id).Reason.Until, "its end has passed")
		}
		s.resume(met)
		s.answerAll()
		assert.Equal(t, []string{"one", "one", "two"}, s.prompts())
		assert.Nil(t, s.block(met).Reason)
		assert.Empty(t, s.block(met).Limited)
	})
}

func TestAtTheResetOneGoesFirstAndTheRestFollowItsFirstAnswer(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		met := watch[fact.LimitMet](s)
		begun, unheard := s.newSession(), s.newSession()
		s.send(begun, "begun", "after begun")
		s.do(s.agent().stream)
		s.send(unheard, "unheard")
		batch := s.batchOf(1, "item 1", "item 2")
		reset := s.refuse(time.Hour)
		run := s.run(runspec.Spec{Prompt: "run", Retries: new(1)})
		require.Len(t, *met, 3)

		assert.Empty(t, s.host.live())
		assert.Zero(t, s.Slots.Stats().Held)
		s.crash()
		for _, id := range []string{begun, unheard, run} {
			b := s.block(id)
			assert.Equal(t, blocks.Queued, b.State)
			assert.Equal(t, &reset, b.Reason.Until)
			assert.False(t, b.Attention)
		}
		assert.Equal(t, batches.BatchPaused, batch().State)
		assert.Equal(t, &reset, batch().Reason.Until)

		s.sleep(time.Hour - time.Millisecond)
		require.Len(t, s.prompts(), 3)
		s.sleep(time.Minute)
		require.Equal(t, []string{goOn}, s.prompts()[3:])
		assert.Nil(t, s.block(unheard).Reason.Until)
		s.do(s.agent().stream)
		assert.ElementsMatch(t, []string{"unheard", "item 1", "run"}, s.prompts()[4:])
		s.answerAll()
		s.sleep(24 * time.Hour)
		assert.ElementsMatch(t, []string{"after begun", "item 2"}, s.prompts()[7:])
		assert.Equal(t, 2, batch().Counts.OK)
		assert.Len(t, s.turns(run), 1)
	})
}

func TestTheNextGoesFirstIfTheFirstLearnsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		ids := []string{s.newSession(), s.newSession(), s.newSession(), s.newSession()}
		for i, text := range []string{"deleted", "crashes", "hangs", "last"} {
			s.send(ids[i], text)
		}
		s.refuse(time.Hour)
		require.NoError(t, s.Engine.Delete(t.Context(), ids[0], ""))
		s.sleep(time.Hour)
		s.do(func() { s.agent().exit(proc.Exit{Code: 1}) })
		s.sleep(time.Minute)
		assert.Equal(t, []string{"crashes", "hangs"}, s.prompts()[4:])
		s.sleep(5 * time.Minute)
		assert.Equal(t, []string{"crashes", "hangs", "last"}, s.prompts()[4:])
	})
}

func TestABatchThatGoesFirstTriesOneItem(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, false)
		batch := s.batchOf(2, "a", "b", "c")
		s.refuse(time.Hour)
		s.sleep(time.Hour)
		require.Equal(t, []string{"a"}, s.prompts()[2:])
		reset := s.refuse(48 * time.Hour) // the weekly window
		assert.Equal(t, &reset, batch().Reason.Until)

		_, err := s.Batches.ResumeBatch(batch().ID)
		require.NoError(t, err)
		s.sleep(0)
		require.Equal(t, []string{"a", "a"}, s.prompts()[2:], "a person's resume is tried at once")
		s.answerAll()
		assert.Equal(t, 3, batch().Counts.OK)
	})
}

func TestALimitThatOutlastsItsResetIsTriedLessOftenAndThenGivenUp(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		givenUp := watch[fact.LimitGivenUp](s)
		first, second := s.newSession(), s.newSession()
		s.send(first, "first", "kept")
		s.send(second, "second")
		s.refuse(time.Hour)
		run := s.run(runspec.Spec{Prompt: "run", Retries: new(1)})

		var pauses []time.Duration
		for s.block(second).AwaitsReset() {
			pauses = append(pauses, time.Until(*s.block(second).Reason.Until))
			s.sleep(pauses[len(pauses)-1])
			require.Len(t, s.working(), 1)
			s.refuse(-time.Minute)
		}
		assert.Equal(t, slices.Repeat([]string{"first"}, 24), s.prompts()[2:])
		assert.True(t, slices.IsSorted(pauses[1:6]), pauses)
		assert.GreaterOrEqual(t, pauses[1], time.Minute)
		assert.Greater(t, time.Since(s.block(first).CreatedAt), 6*time.Hour, "a five-hour window after the reset")

		s.sleep(48 * time.Hour)
		assert.Len(t, s.prompts(), 26)
		assert.Len(t, *givenUp, 3)
		for _, id := range []string{first, second} {
			b := s.block(id)
			assert.True(t, b.Attention)
			assert.Equal(t, blocks.LimitedGaveUp, b.Limited)
			assert.Contains(t, b.Reason.Message, "still holds after 24 tries")
		}
		assert.Equal(t, event.CodeRateLimited, s.block(run).Result.Error.Code)
		assert.True(t, s.block(run).Attention)
		s.resume(first)
		s.answerAll()
		assert.Equal(t, []string{"first", "kept"}, s.prompts()[26:])
	})
}

func TestABatchKeepsTryingALimitThatDoesNotLiftAndSaysSo(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		s.withSlots(8, false)
		batch := s.batchOf(2, "a", "b", "c")
		s.refuse(time.Hour)
		for range 30 {
			require.NotNil(t, batch().Reason.Until, "it goes on by itself")
			s.sleep(time.Until(*batch().Reason.Until))
			require.Len(t, s.working(), 1)
			s.refuse(-time.Minute)
			assert.Less(t, time.Until(*batch().Reason.Until), 15*time.Minute*5/4)
		}
		assert.Contains(t, batch().Reason.Message, "still holds after 30 tries, and the batch keeps trying")
		assert.Equal(t, []string{"rate_limited", "limit_overdue"}, net.told("data.code"))

		s.crash()
		s.sleep(time.Until(*batch().Reason.Until))
		s.answerAll()
		assert.Equal(t, 3, batch().Counts.OK)
	})
}

func TestResetsThatKeepSlippingCauseNoSpin(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(1, true)
		s.send(s.newSession(), "one")
		for range 60 {
			s.refuse(time.Second)
		}
		assert.Len(t, s.prompts(), 3)
	})
}

func TestAResetMonthsAheadIsLeftToAPersonAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		id := s.newSession()
		s.send(id, "one")
		batch, run := s.batchOf(1, "item"), s.run(runspec.Spec{Prompt: "run", Retries: new(3)})
		s.refuse(90 * 24 * time.Hour)

		assert.True(t, s.block(id).Attention)
		assert.Contains(t, s.block(id).Reason.Message, "until 31 March 2000, so Belay has given up")
		assert.Equal(t, blocks.Done, s.block(run).State)
		assert.Contains(t, batch().Reason.Message, "until 31 March 2000, and the batch keeps trying")
		s.sleep(15*time.Minute - time.Second)
		assert.Len(t, s.prompts(), 3)
		s.sleep(time.Second)
		s.answerAll()
		s.sleep(24 * time.Hour)
		assert.Equal(t, []string{"item"}, s.prompts()[3:], "only the batch did not take the agent's word for it")
	})
}

func TestAPersonWhoHasBoughtMoreIsTriedAtOnceAndTheRestFollow(t *testing.T) {
	for name, ask := range map[string]func(s *server, id string) string{
		"a message":          func(s *server, id string) string { s.send(id, "new"); return "new" },
		"a message anywhere": func(s *server, _ string) string { s.send(s.newSession(), "new"); return "new" },
		"resume":             func(s *server, id string) string { s.resume(id); return "one" },
		"a run":              func(s *server, _ string) string { s.run(runspec.Spec{Prompt: "run"}); return "run" },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *server) {
				s.withSlots(8, true)
				id := s.newSession()
				s.send(id, "one")
				s.send(s.newSession(), "two")
				s.refuse(time.Hour)
				asked := ask(s, id)
				require.Equal(t, []string{asked}, s.prompts()[2:])
				s.answerAll()
				assert.Contains(t, s.prompts()[3:], "two")
				sent := len(s.prompts())
				s.sleep(2 * time.Hour)
				assert.Len(t, s.prompts(), sent, "nothing is left for the reset")
			})
		})
	}
}

func TestATurnThatBeganBeforeALimitDoesNotLiftIt(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		s.send(s.newSession(), "refused")
		s.send(s.newSession(), "slow", "behind it")
		s.sleep(time.Second)
		s.do(func() { s.working()[0].finish(limited(new(time.Now().Add(time.Hour)))) })
		s.do(s.agent().stream)
		s.succeed()
		assert.Equal(t, []string{"refused", "slow"}, s.prompts())
		assert.Empty(t, s.host.live())
	})
}

func TestAStopACancelOrTheSettingCallsOffTheContinuation(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		stopped, cancelled, optedOut := s.newSession(), s.newSession(), s.newSession()
		optedIn := s.session(engine.NewSession{ContinueAfterLimit: new(false)})
		for _, id := range []string{stopped, cancelled, optedOut, optedIn} {
			s.send(id, id)
		}
		run := s.run(runspec.Spec{Prompt: "run", Retries: new(1)})
		s.refuse(time.Hour)
		s.stop(stopped)
		s.stop(run)
		s.cancel(cancelled)
		s.patch(optedOut, engine.BlockPatch{ContinueAfterLimit: new(false)})
		s.patch(optedIn, engine.BlockPatch{ContinueAfterLimit: new(true)})
		s.sleep(2 * time.Hour)
		s.answerAll()

		assert.Equal(t, []string{optedIn}, s.prompts()[5:])
		assert.Empty(t, s.block(stopped).Limited)
		assert.Equal(t, blocks.LimitedHeld, s.block(cancelled).Limited)
		assert.Equal(t, event.StatusCancelled, s.block(run).Result.Status)
	})
}

func TestAServerThatWasDownAtTheResetGoesOnOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(1, true)
		s.send(s.newSession(), "one")
		s.refuse(time.Hour)
		require.NoError(t, s.Close())
		s.sleep(9 * time.Hour)
		s.start()
		s.succeed()
		s.restart()
		s.sleep(9 * time.Hour)
		assert.Equal(t, []string{"one", "one"}, s.prompts())
	})
}

func TestALimitHoldsOnlyItsAccountOrItsModel(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(1, true)
		queue := func(agent, model string) string {
			b, err := s.Engine.CreateSession(t.Context(), engine.NewSession{Choice: placement.Choice{Agent: agent, Model: model}})
			require.NoError(t, err)
			s.send(b.ID, agent+":"+model)
			return b.ID
		}
		met := queue("demo", "")
		for _, model := range []string{"", "Large-2", "small"} {
			queue("demo", model)
		}
		queue("spare", "large")
		refusal := limited(new(time.Now().Add(time.Hour)))
		refusal.Error.Model = "large"
		s.sleep(time.Second)
		s.do(func() { s.agent().finish(refusal) })
		s.answerAll()
		assert.Equal(t, []string{"demo:", "demo:small", "spare:large"}, s.prompts())

		s.patch(met, engine.BlockPatch{Model: new("small")})
		s.answerAll()
		assert.Equal(t, []string{"demo:"}, s.prompts()[3:], "with another model it need not wait")
	})
}

func TestATreeFollowsItsLeadThroughALimitAndACrash(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		s.patch(lead, engine.BlockPatch{ContinueAfterLimit: new(true)})
		s.send(lead, "lead")
		s.succeed()
		children := s.spawn(lead, "cut", "queued")
		s.refuse(time.Hour)
		assert.Empty(t, s.host.live())
		s.crash()
		b := s.block(lead)
		assert.Equal(t, blocks.Waiting, b.State)
		assert.False(t, b.Attention)
		assert.Zero(t, b.Pending, "it is told of no failure")
		_, err := s.Engine.Patch(t.Context(), children[0], engine.BlockPatch{ContinueAfterLimit: new(false)})
		assert.True(t, fault.Is(err, fault.Invalid), err)

		s.sleep(time.Hour)
		s.answerAll()
		assert.Len(t, s.prompts(), 6, "the lead, a refusal, two tasks and their completions")
		assert.Equal(t, blocks.Idle, s.block(lead).State)
		for _, id := range children {
			assert.Equal(t, event.StatusOK, s.block(id).Result.Status)
		}
	})
}

func TestATreeWithoutTheSettingGoesOnAtOneResume(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		children := s.spawn(lead, "cut", "queued")
		s.refuse(time.Hour)
		s.sleep(2 * time.Hour)
		assert.Len(t, s.prompts(), 1)
		assert.Equal(t, blocks.LimitedHeld, s.block(lead).Limited)
		s.resume(lead)
		s.answerAll()
		for _, id := range children {
			assert.Equal(t, event.StatusOK, s.block(id).Result.Status)
		}
		assert.False(t, s.block(lead).Attention)
	})
}

func TestAScheduledMessageWaitsForItsAccountAndThenGoesUnasked(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.post(s.newSession(), engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Minute))})
		s.send(s.newSession(), "refused")
		s.refuse(time.Hour)
		s.sleep(time.Hour - time.Second)
		assert.Equal(t, []string{"refused"}, s.prompts())
		s.sleep(time.Second)
		assert.Equal(t, []string{"refused", "later"}, s.prompts())
	})
}

func TestAMovedTreeGoesOnWithTheOtherProfile(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(8, true)
		lead := s.newLead()
		s.send(lead, "one", "two")
		child := s.spawn(lead, "task")[0]
		_, err := s.Engine.Move(t.Context(), lead, engine.NewProfile{Agent: "spare"})
		assert.True(t, fault.Is(err, fault.Conflict), err)
		s.refuse(time.Hour)
		for _, name := range []string{"demo", "nobody"} {
			_, err = s.Engine.Move(t.Context(), lead, engine.NewProfile{Agent: name})
			assert.True(t, fault.Is(err, fault.Invalid), err)
		}

		_, err = s.Engine.Move(t.Context(), lead, engine.NewProfile{Agent: "spare"})
		require.NoError(t, err)
		s.sleep(0)
		s.answerAll()
		s.sleep(2 * time.Hour)
		assert.Len(t, s.prompts(), 6)
		assert.Subset(t, s.prompts()[2:], []string{"one", "two", "task"})
		assert.Equal(t, "spare", s.block(child).Agent)
		assert.Equal(t, blocks.Idle, s.block(lead).State)
	})
}

func TestARecordLeavesOutAMessageThatIsSentAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(1, true)
		id := s.newSession()
		s.send(id, "walnut")
		s.succeed()
		s.send(id, "hazel")
		s.refuse(time.Hour)
		_, err := s.Engine.Move(t.Context(), id, engine.NewProfile{Agent: "spare"}) // with no files to carry over
		require.NoError(t, err)
		s.sleep(0)
		again := s.host.received()[2]
		assert.Equal(t, []int{1, 1}, []int{strings.Count(again, "walnut"), strings.Count(again, "hazel")}, again)
	})
}

func TestATreeIsOneNoticeForItsLimitAndOneForGivingUp(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		s.withSlots(8, true)
		lead := s.newLead()
		s.spawn(lead, "one", "two")
		s.refuse(time.Hour)
		assert.Equal(t, []string{`["block.limited","waiting"]`}, net.told("[type,data.limited]"))
		s.sleep(time.Hour)
		s.refuse(90 * 24 * time.Hour)
		assert.Equal(t, []string{`["block.failed","gave_up"]`}, net.told("[type,data.limited]"))
		assert.True(t, s.block(lead).Attention)
	})
}

func TestWhatWaitedGetsTheSlotsInTheOrderInWhichItCame(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.withSlots(1, true)
		texts := strings.Fields("a b c d e f g h")
		for _, text := range texts[:5] {
			s.send(s.newSession(), text)
		}
		s.refuse(time.Hour)
		for _, text := range texts[5:] {
			s.run(runspec.Spec{Prompt: text, Retries: new(1)})
		}
		s.sleep(time.Hour)
		s.answerAll()
		assert.Equal(t, texts, s.prompts()[1:])
	})
}
