package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// wordPause makes streaming visible.
const wordPause = 50 * time.Millisecond

type command struct {
	name, usage, help string
	run               func(s *session, argument string) error
}

func commands() []command {
	return []command{
		{"say", "TEXT", "say it back", (*session).say},
		{"think", "TEXT", "think it", func(s *session, text string) error { return s.stream(event.TypeThinking, text, 0) }},
		{"count", "N", "count slowly, so that you can steer or cancel", (*session).count},
		{"run", "COMMAND", "run a real shell command, with your permission", (*session).shell},
		{"write", "PATH TEXT", "make a new file, with your permission", (*session).writeFile},
		{"background", "COMMAND", "run one in the background, and tell you when it ends", (*session).background},
		{"timer", "DURATION", "wake up after that long", (*session).timer},
		{"todo", "[ONE, TWO, …]", "begin a checklist", (*session).todo},
		{"tick", "", "move on to its next entry", (*session).tick},
		{"explore", "[TOPIC]", "call my built-in subagent", (*session).explore},
		{"ask", "", "ask you a question", (*session).question},
		{"plan", "", "propose a plan", (*session).plan},
		{"recall", "", "repeat what you have said before, even after a restart", (*session).recall},
		{"delegate", "TASK", "start a subagent, if this block may", (*session).delegate},
		{"call", "TOOL JSON", "call one of Belay's tools, or SERVER/TOOL", (*session).callMCP},
		{"wait", "DURATION|FILE", "wait that long, or until the file exists", (*session).wait},
		{"hang", "", "wait until cancelled", func(s *session, _ string) error { return s.await(context.Background()) }},
		{"fail", "[CODE]", "end the turn with an error", func(_ *session, code string) error { return failure{code: cmp.Or(code, event.CodeModelError)} }},
		{"limit", "DURATION", "meet a usage limit that lifts after that long", (*session).limit},
		{"crash", "", "exit with status 1", func(*session, string) error { return errors.New("the demo crashed because you asked it to") }},
	}
}

type step struct {
	command  command
	argument string
}

// commandsIn returns the commands that end a message, one to a line. Any before
// other text are taken as quoted, as in a record of earlier turns.
func commandsIn(text string) (script []step) {
	known := commands()
	for line := range strings.Lines(strings.TrimSpace(text)) {
		name, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
		i := slices.IndexFunc(known, func(c command) bool { return c.name == name && (c.usage != "" || argument == "") })
		if i < 0 {
			script = nil
		} else {
			script = append(script, step{known[i], argument})
		}
	}
	return script
}

// greet answers a message that holds no command.
func (s *session) greet(m message) error {
	const intro = "I am Belay's demo agent, and no model: I cannot understand you."
	heard := fmt.Sprintf(" You wrote %d characters", len([]rune(m.Text)))
	if m.Images > 0 {
		heard += fmt.Sprintf(" and attached %d image(s)", m.Images)
	}
	if len(m.Files) > 0 {
		heard += ", with " + strings.Join(m.Files, " and ")
	}
	past, err := s.memory.prompts()
	if err != nil {
		return err
	}
	if len(past) > 1 && strings.TrimSpace(m.Text) != "help" {
		return s.say(intro + heard + ". Send `help` for my commands.")
	}
	var list strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&list, "\n- `%s`: %s", strings.TrimSpace(c.name+" "+c.usage), c.help)
	}
	return s.stream(event.TypeText, intro+heard+". Install Claude Code, Codex, Pi or Gemini CLI for a real agent. "+
		"Meanwhile I obey these commands, one to a line, and make up my token counts:\n"+list.String(), wordPause/10)
}

func (s *session) count(argument string) error {
	n, err := strconv.Atoi(argument)
	if err != nil || n < 1 || n > 1000 {
		return s.say("I can count to any number from 1 to 1000, as in `count 100`.")
	}
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
	}
	return s.stream(event.TypeText, strings.Join(numbers, " "), wordPause)
}

func (s *session) recall(string) error {
	past, err := s.memory.prompts()
	if err != nil {
		return err
	}
	text := "You have said nothing before."
	if len(past) > 1 {
		text = "You have said:\n\n> " + strings.ReplaceAll(strings.Join(past[:len(past)-1], "\n"), "\n", "\n> ")
	}
	if s.launch.SystemPrompt != "" {
		text += "\n\nMy system prompt is: " + s.launch.SystemPrompt
	}
	if s.launch.Effort != "" {
		text += "\n\nMy effort is: " + s.launch.Effort
	}
	return s.say(text)
}

func (s *session) wait(until string) error {
	if d, err := time.ParseDuration(until); err == nil {
		return s.pause(d)
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if _, err := os.Stat(until); err == nil {
			return nil
		}
		if err := s.pause(pause); err != nil {
			return err
		}
	}
}

// limit answers first, so that the turn is taken up with a request to go on, and not with this command again.
func (s *session) limit(argument string) error {
	length, err := time.ParseDuration(argument)
	if err != nil || length <= 0 {
		return s.say("Say for how long, as in `limit 1m`.")
	}
	if err := s.say("Enough."); err != nil {
		return err
	}
	return failure{code: event.CodeRateLimited, until: new(time.Now().Add(length))}
}

func (s *session) question(string) error {
	const question = "Which knot do you tie in with?"
	answer, err := s.ask(agent.Request{Kind: event.RequestQuestion, Tool: "Ask", ToolKind: event.ToolOther, Input: event.JSON(object{"questions": []object{{
		"question": question, "header": "Knot", "multiSelect": false, "options": []object{
			{"label": "Figure eight", "description": "Easy to check"},
			{"label": "Bowline", "description": "Easy to untie"},
		},
	}}})})
	if err != nil {
		return err
	}
	return s.say("You answered: " + cmp.Or(answer.Answers[question], answer.Message, "nothing"))
}

func (s *session) plan(string) error {
	answer, err := s.ask(agent.Request{Kind: event.RequestPlan, Tool: "Plan", ToolKind: event.ToolPlan, Subject: "Plan", Input: event.JSON(object{
		"plan": "## Plan\n\n1. Check the knot.\n2. Take in the slack.\n3. Climb.",
	})})
	if err != nil {
		return err
	}
	if !answer.Allow {
		return s.say(strings.TrimSpace("You rejected the plan. " + answer.Message))
	}
	if s.launch.PermissionMode == agent.ModePlan {
		s.launch.PermissionMode = agent.ModeDefault
		s.emit(output{Mode: agent.ModeDefault})
	}
	return s.say("You approved the plan.")
}
