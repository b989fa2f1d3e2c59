// Command scripted stands in for Claude Code where a test needs output or
// behaviour that the real CLI cannot be made to give. It starts in a millisecond.
//
// A message is its script, one command to a line. It is answered with an init
// frame, whatever the commands print, and a successful result of 100 input and
// 20 output tokens at $0.001. A message without commands is answered "ok".
//
//	say TEXT        an assistant frame, whose text is also the result's
//	big N           the same, with N bytes of text
//	flood N SIZE    N assistant frames, each a line of SIZE bytes
//	messages N SIZE the same, each with its own id, uuid and usage, as the real CLI's have
//	tick N PAUSE    N such messages, a pause apart, each saying "sent at UNIXNANO;"
//	cat FILE        run cat on the file
//	delta TEXT      a piece of unfinished text
//	stream N PAUSE  N such pieces, a pause apart
//	drip N PAUSE    the same, each saying "sent at UNIXNANO;"
//	result          the result, now; further commands make a turn that nobody asked for
//	no-result       leave out the result at the end
//	init [ID]       an init frame, with a new session id if one is given
//	out TEXT        a line on stdout, with {id} replaced by the session id
//	err TEXT        the same on stderr
//	bytes "QUOTED"  a Go string literal on stdout, with no newline added
//	junk N          N bytes on stdout, with no newline added
//	err-flood N     N lines on stderr
//	read            wait for the answer to a control request
//	await FILE      wait until the file exists
//	hang            wait until interrupted
//	touch FILE      write this process's pid to the file
//	spawn FILE      start a child that sleeps, and write its pid to the file
//	setsid FILE     the same, in a session of its own
//	stubborn        from now on ignore interrupts, the end of stdin, and SIGTERM
//	linger FILE     after SIGTERM, exit only once the file exists
//	exit N          exit
//
// At its start it runs $HOME/scripted-resume if it is to resume, and otherwise
// $HOME/scripted-start. It records what it is given in $HOME/scripted-log.
// With the arguments --run SCRIPT it runs just that.
package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// protocolVersion is the Claude Code that it claims to be in its frames: one that takes literal text as written.
const protocolVersion = "2.1.358"

type object = map[string]any

type cli struct {
	out     *bufio.Writer
	log     io.Writer
	session string

	prompts    chan string
	answers    chan struct{}
	interrupts chan struct{}
	stubborn   atomic.Bool

	answer   string // the text of the result
	finished bool   // no result is owed
}

func main() {
	c := &cli{
		out: bufio.NewWriterSize(os.Stdout, 64<<10), log: io.Discard, session: uuid.NewString(),
		prompts: make(chan string, 1024), answers: make(chan struct{}, 1024), interrupts: make(chan struct{}, 1),
	}
	args := os.Args[1:]
	switch {
	case slices.Contains(args, "--version"):
		c.run("out 0.0.0 (scripted)")
		return
	case len(args) == 2 && args[0] == "--run":
		c.run(args[1])
		return
	}

	home, opening := os.Getenv("HOME"), "scripted-start"
	if log, err := os.OpenFile(filepath.Join(home, "scripted-log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		c.log = log
	}
	c.record("Args", args...)
	if i := slices.Index(args, "--resume"); i >= 0 {
		c.session, opening = args[i+1], "scripted-resume"
	}
	script, _ := os.ReadFile(filepath.Join(home, opening)) // it is optional
	go c.read(os.Stdin)
	c.run(string(script))

	for prompt := range c.prompts {
		c.turn(prompt)
	}
	if c.stubborn.Load() {
		c.run("hang")
	}
}

func (c *cli) record(field string, values ...string) {
	line, _ := json.Marshal(object{"PID": os.Getpid(), field: values})
	_, _ = c.log.Write(append(line, '\n'))
}

func (c *cli) read(stdin io.Reader) {
	defer close(c.prompts)
	for lines := bufio.NewReader(stdin); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		c.record("Inputs", strings.TrimSpace(line))
		switch frame := gjson.Parse(line); {
		case frame.Get("type").Str == "user":
			select {
			case <-c.interrupts: // it came too late for its own turn
			default:
			}
			c.prompts <- frame.Get("message.content").Str + frame.Get(`message.content.#(type=="text").text`).Str
		case frame.Get("type").Str == "control_response":
			c.answers <- struct{}{}
		case frame.Get("request.subtype").Str == "get_binary_version":
			respond(object{"subtype": "success", "request_id": frame.Get("request_id").Str, "response": object{"version": protocolVersion}})
		case slices.Contains([]string{"read_file", "rewind_conversation"}, frame.Get("request.subtype").Str):
			respond(object{"subtype": "error", "request_id": frame.Get("request_id").Str})
		case frame.Get("request.subtype").Str == "interrupt" && !c.stubborn.Load():
			select {
			case c.interrupts <- struct{}{}:
			default:
			}
		}
	}
}

// respond answers a request that the driver waits for. Nothing else is being printed then.
func respond(response object) {
	line, _ := json.Marshal(object{"type": "control_response", "response": response})
	_, _ = os.Stdout.Write(append(line, '\n'))
}

func (c *cli) turn(prompt string) {
	c.record("Prompts", prompt)
	c.answer, c.finished = "", false
	c.init("")
	ran, interrupted := c.run(prompt)
	switch {
	case interrupted:
		c.frame(object{"type": "result", "subtype": "error_during_execution", "is_error": true, "terminal_reason": "aborted_streaming"})
	case ran == 0:
		c.say("ok")
		c.result()
	case !c.finished:
		c.result()
	}
	_ = c.out.Flush()
}

// run runs the commands that end a text. Any before other text are only quoted, as in a record of earlier turns.
func (c *cli) run(text string) (ran int, interrupted bool) {
	commands, lines := c.commands(), strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range slices.Backward(lines) {
		if name, _, _ := strings.Cut(line, " "); commands[name] == nil {
			lines = lines[i+1:]
			break
		}
	}
	for _, line := range lines {
		name, argument, _ := strings.Cut(line, " ")
		goOn := commands[name](argument)
		_ = c.out.Flush()
		if !goOn {
			return len(lines), true
		}
	}
	return len(lines), false
}
