package keeper

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Job is what a keeper runs. It travels over the lifeline, so none of it shows in the keeper's argv.
type Job struct {
	Path string
	Argv []string
	Env  []string
	Dir  string
	// StateDir is made by the keeper, and removed once the tree is gone.
	StateDir string
	// Files are written, by name, to FilesDir(StateDir).
	Files   map[string][]byte
	Timeout time.Duration
	// Brief lets it have a spare keeper, and leave one.
	Brief bool
}

// FilesDir returns where a job's files are.
func FilesDir(stateDir string) string { return stateDir + "/files" }

// Outcome is how a job ended.
type Outcome struct {
	Status   syscall.WaitStatus
	TimedOut bool
	Cause    string // set if something other than the server ended it
}

const killed = syscall.WaitStatus(syscall.SIGKILL)

// A message is a verb and its arguments. It is written as one line of quoted
// strings: JSON would not keep the bytes of a path or a variable that is not UTF-8.
type message []string

const (
	verbArgv = "argv" // arguments...
	verbEnv  = "env"  // variables...
	verbFile = "file" // name, content
	verbRun  = "run"  // path, directory, state directory, timeout, brief
	verbEnd  = "end"  // grace

	verbStarted = "started" // pid
	verbFailed  = "failed"  // errno, text
	verbExited  = "exited"  // wait status, timed out, cause
)

func (m message) text(i int) string {
	if i >= len(m) {
		return ""
	}
	return m[i]
}

func (m message) number(i int) int64 {
	n, _ := strconv.ParseInt(m.text(i), 10, 64)
	return n
}

func itoa[N ~int | ~int64 | ~uint32 | ~uint64 | ~uintptr](n N) string {
	return strconv.FormatInt(int64(n), 10)
}

func encode(messages ...message) []byte {
	var lines []byte
	for _, m := range messages {
		for _, field := range m {
			lines = strconv.AppendQuote(lines, field)
		}
		lines = append(lines, '\n')
	}
	return lines
}

// send reports no error: a peer that is gone shows as the end of what it sends.
func send(w io.Writer, messages ...message) {
	_, _ = w.Write(encode(messages...))
}

func receive(r *bufio.Reader) (message, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var m message
	for line = strings.TrimSuffix(line, "\n"); line != ""; {
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			return nil, err
		}
		field, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		m, line = append(m, field), line[len(quoted):]
	}
	return m, nil
}

func (j Job) messages() []message {
	messages := []message{append(message{verbArgv}, j.Argv...), append(message{verbEnv}, j.Env...)}
	for file, data := range j.Files {
		messages = append(messages, message{verbFile, file, string(data)})
	}
	return append(messages, message{verbRun, j.Path, j.Dir, j.StateDir, itoa(j.Timeout), strconv.FormatBool(j.Brief)})
}

func readJob(r *bufio.Reader) (Job, error) {
	job := Job{Files: map[string][]byte{}}
	for {
		m, err := receive(r)
		if err != nil {
			return Job{}, err
		}
		switch m.text(0) {
		case verbArgv:
			job.Argv = m[1:]
		case verbEnv:
			job.Env = m[1:]
		case verbFile:
			job.Files[m.text(1)] = []byte(m.text(2))
		case verbRun:
			job.Path, job.Dir, job.StateDir, job.Timeout = m.text(1), m.text(2), m.text(3), time.Duration(m.number(4))
			job.Brief = m.text(5) == "true"
			return job, nil
		}
	}
}

func failure(err error) message {
	errno, _ := errors.AsType[syscall.Errno](err)
	return message{verbFailed, itoa(errno), err.Error()}
}

// startError is a keeper's failure to start its job.
type startError struct {
	errno syscall.Errno
	text  string
}

func (e *startError) Error() string { return e.text }
func (e *startError) Unwrap() error { return e.errno }

func (o Outcome) message() message {
	return message{verbExited, itoa(o.Status), strconv.FormatBool(o.TimedOut), o.Cause}
}

func outcomeOf(m message) Outcome {
	return Outcome{Status: syscall.WaitStatus(m.number(1)), TimedOut: m.text(2) == "true", Cause: m.text(3)}
}
