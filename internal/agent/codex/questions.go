package codex

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// asyncQuestions stands in for the method of questions that the model asks while it
// goes on working. They come with a message, and their answer is a message.
const asyncQuestions = "request_user_input_async"

func (p *protocol) askAsync(out agent.Sink, params gjson.Result) {
	var questions []object
	for _, question := range params.Get("item.questions").Array() {
		options := []object{}
		for _, option := range question.Get("options").Array() {
			options = append(options, object{"label": option.Str})
		}
		questions = append(questions, object{"question": question.Get("title").Str, "options": options})
	}
	if len(questions) == 0 || p.Turn == nil || p.Turn.Cancelled {
		return
	}
	id := params.Get("item.id").Str
	p.Requests[id] = request{Method: asyncQuestions, Params: params.Raw}
	out.Ask(agent.Request{ID: id, Kind: event.RequestQuestion, Tool: asyncQuestions, Input: event.JSON(object{"questions": questions})})
}

// answerAsync steers the model or, if it has finished, sets it going again. A run's refusal does neither.
func (p *protocol) answerAsync(out agent.Sink, id string, params gjson.Result, answer agent.Answer) {
	var paragraphs []string
	for _, title := range params.Get("item.questions.#.title").Array() {
		if text := answer.Answers[title.Str]; text != "" && answer.Allow {
			paragraphs = append(paragraphs, "> "+title.Str+"\n"+text)
		}
	}
	if answer.Message != "" {
		paragraphs = append(paragraphs, answer.Message)
	}
	if p.launch.OneShot {
		p.remark(out, params, answer)
	} else if len(paragraphs) > 0 && p.Turn != nil && !p.Turn.Cancelled {
		p.Queue = append(p.Queue, input{ID: id, Text: strings.Join(paragraphs, paragraph), Literal: true, Own: true})
	}
	p.advance(out)
}

// awaitsPerson reports whether a turn that has gone well must stay open for its questions.
func (p *protocol) awaitsPerson() bool {
	return len(p.openQuestions()) > 0 && !p.Turn.Cancelled && p.Turn.Result.Status == event.StatusOK
}

func (p *protocol) withdrawQuestions(out agent.Sink) {
	for _, id := range p.openQuestions() {
		p.withdraw(out, id)
	}
}

func (p *protocol) openQuestions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Requests)), func(id string) bool { return p.Requests[id].Method != asyncQuestions })
}
