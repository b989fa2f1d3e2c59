package demo

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Main runs the demo agent on the standard streams, and returns its exit status.
// With no arguments it speaks to Driver. With --resume ID it speaks to a person in a terminal.
func Main(args []string) int {
	runtime.GOMAXPROCS(1) // a thousand of these may be alive at once

	inputs, emit := make(chan input), writeFrame
	switch {
	case len(args) == 0:
		go readFrames(os.Stdin, inputs)
	case len(args) == 2 && args[0] == "--resume":
		go readTyping(os.Stdin, args[1], inputs)
		emit = writeForPerson
	default:
		fmt.Fprintln(os.Stderr, "usage: belay", Subcommand, "[--resume SESSION_ID]")
		return 2
	}
	if err := serve(inputs, emit); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func serve(inputs <-chan input, emit func(output)) error {
	first := <-inputs
	if first.Launch == nil {
		return errors.New("the demo agent is started by Belay: make a block with the agent \"demo\"")
	}
	s := &session{launch: *first.Launch, inputs: inputs, emit: emit, tasks: map[string]task{}, news: make(chan news)}
	id := cmp.Or(s.launch.SessionID, uuid.NewString())
	if !s.launch.OneShot {
		var err error
		if s.memory, err = memoryOf(id); err != nil {
			return err
		}
	}
	if s.launch.SessionID != "" {
		if past, err := s.memory.prompts(); !isSessionID(id) || err != nil || len(past) == 0 {
			return errors.Join(errors.New(unknownSession+id), err)
		}
	}
	emit(output{Session: id})
	return s.run()
}

func readFrames(r io.Reader, inputs chan<- input) {
	defer close(inputs)
	decoder := json.NewDecoder(r)
	for {
		var in input
		if decoder.Decode(&in) != nil {
			return
		}
		inputs <- in
	}
}

func writeFrame(o output) { _, _ = os.Stdout.Write(append(event.JSON(o), '\n')) }

// readTyping takes each line for a message. Whoever types a command in their own terminal has approved it.
func readTyping(r io.Reader, sessionID string, inputs chan<- input) {
	defer close(inputs)
	inputs <- input{Launch: &agent.Launch{SessionID: sessionID, Settings: agent.Settings{PermissionMode: agent.ModeBypass}}}
	for lines := bufio.NewScanner(r); lines.Scan(); {
		inputs <- input{Message: &message{Text: lines.Text()}}
	}
}

func writeForPerson(o output) {
	switch {
	case o.Delta != nil:
		fmt.Print(o.Delta.Text)
	case o.Event != nil:
		fmt.Println(strings.TrimSpace(string(o.Event.Output)))
	case o.Request != nil:
		fmt.Println("Only Belay can answer this. Press Ctrl-D to leave.")
	case o.End != nil && o.End.Result.Error != nil:
		fmt.Println(o.End.Result.Error.Message)
	}
}
