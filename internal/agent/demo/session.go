package demo

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

var (
	errCancelled = errors.New("the turn was cancelled")
	errHungUp    = errors.New("the input has ended")
)

// failure ends a turn with an error result, and leaves the process alive.
type failure struct {
	code  string
	until *time.Time // when a usage limit lifts
}

func (f failure) Error() string {
	if f.until != nil {
		return "The demo has used up its allowance, because you asked it to."
	}
	return "The demo failed because you asked it to."
}

// session is the process's one conversation. It reads its input whenever it waits.
type session struct {
	launch agent.Launch
	inputs <-chan input
	emit   func(output)
	memory memory

	inbox  []message // of this turn, oldest first
	answer *agent.Answer
	serial int
	result event.Result // so far
	spend  event.Spend  // by the built-in subagent, in this turn

	todos  []event.Todo
	tasks  map[string]task
	news   chan news
	untold []event.Task // they have ended, and the next turn says so
}

func (s *session) run() error {
	defer s.stopTasks()
	for {
		var err error
		if len(s.inbox) > 0 || len(s.untold) > 0 {
			err = s.turn()
		} else {
			err = s.next(context.Background())
		}
		switch {
		case errors.Is(err, errHungUp):
			return nil
		case err != nil && !errors.Is(err, errCancelled): // between turns there is nothing to cancel
			return err
		}
	}
}

// next takes one input, or a task's news, unless ctx is done first.
func (s *session) next(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case n := <-s.news:
		s.hear(n)
	case in, open := <-s.inputs:
		if !open {
			return errHungUp
		}
		return s.take(in)
	}
	return nil
}

func (s *session) take(in input) error {
	switch {
	case in.Message != nil:
		s.inbox = append(s.inbox, *in.Message)
	case in.Settings != nil:
		s.launch.Settings = *in.Settings
	case in.Answer != nil:
		s.answer = in.Answer
	case in.Mode != "":
		s.launch.PermissionMode = in.Mode
	case in.StopTask != "":
		if t, unfinished := s.tasks[in.StopTask]; unfinished {
			t.stop()
		}
	case in.Cancel:
		return errCancelled
	}
	return nil
}

// turn answers the inbox, and whatever joins it meanwhile.
func (s *session) turn() error {
	s.result = event.Result{Status: event.StatusOK}
	s.spend = event.Spend{}
	var err error
	if len(s.inbox) == 0 {
		err = s.tell()
	}
	answered := 0
	for ; err == nil && answered < len(s.inbox); answered++ {
		err = s.respond(s.inbox[answered])
	}

	var failed failure
	switch {
	case errors.Is(err, errCancelled):
		s.result, answered = agent.Cancelled(), len(s.inbox)
	case errors.As(err, &failed):
		s.result, answered = event.Failed(failed.code, "%s", failed), len(s.inbox)
		s.result.Error.Until = failed.until
	case err != nil:
		return err
	}
	s.inbox = nil
	model := cmp.Or(s.launch.Model, "demo")
	s.spend[model] = s.spend[model].Plus(TurnUsage())
	s.emit(output{End: &ending{Result: s.result, Spend: s.spend, Messages: answered}})
	return nil
}

func (s *session) respond(m message) error {
	if err := s.memory.add(event.Event{Type: event.TypeUser, Text: event.TextOf(m.Text)}); err != nil {
		return err
	}
	s.emit(output{Taken: true})
	script := commandsIn(m.Text)
	if len(script) == 0 {
		return s.greet(m)
	}
	for _, step := range script {
		if err := step.command.run(s, step.argument); err != nil {
			return err
		}
	}
	return nil
}

// await takes input until ctx is done, or else until an answer has come.
func (s *session) await(ctx context.Context) error {
	for s.answer = nil; s.answer == nil && ctx.Err() == nil; {
		if err := s.next(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) pause(d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return s.await(ctx)
}

func (s *session) newID(prefix string) string {
	s.serial++
	return prefix + strconv.Itoa(s.serial)
}

func (s *session) record(ev event.Event) error {
	err := s.memory.add(ev)
	s.emit(output{Event: &ev})
	return err
}

func (s *session) say(text string) error { return s.stream(event.TypeText, text, 0) }

// stream gives a text word by word, with a pause after each.
func (s *session) stream(kind event.Type, text string, pause time.Duration) error {
	const streamed = 1000 // words; the rest of a longer text comes at once
	item := s.newID("item")
	for _, word := range strings.SplitAfterN(text, " ", streamed) {
		s.emit(output{Delta: &delta{Kind: kind, Item: item, Text: word}})
		if pause == 0 {
			continue
		}
		if err := s.pause(pause); err != nil {
			return err
		}
	}
	if kind == event.TypeText {
		s.result.Text = text
	}
	return s.record(event.Event{Type: kind, Item: item, Text: event.TextOf(text)})
}

// ask waits for a person. In a run there is none, and the answer is no.
func (s *session) ask(request agent.Request) (agent.Answer, error) {
	if s.launch.OneShot {
		s.result.Denied = append(s.result.Denied, request.Denial())
		return agent.Answer{Message: "Nobody is here to approve it."}, nil
	}
	request.ID = s.newID("request")
	s.emit(output{Request: &request})
	if err := s.await(context.Background()); err != nil {
		return agent.Answer{}, err
	}
	return *s.answer, nil
}
