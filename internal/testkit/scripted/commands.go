package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
)

const model = "scripted"

// commands returns every command. One that returns false was interrupted.
func (c *cli) commands() map[string]func(string) bool {
	plain := func(run func(string)) func(string) bool {
		return func(argument string) bool { run(argument); return true }
	}
	return map[string]func(string) bool{
		"say":       plain(c.say),
		"big":       plain(func(n string) { c.say(strings.Repeat("x", number(n))); c.answer = "big" }),
		"flood":     plain(c.flood),
		"messages":  plain(c.messages),
		"cat":       plain(c.cat),
		"tick":      plain(c.tick),
		"delta":     plain(c.delta),
		"stream":    plain(c.stream),
		"drip":      plain(c.drip),
		"result":    plain(func(string) { c.result() }),
		"no-result": plain(func(string) { c.finished = true }),
		"init":      plain(c.init),
		"out":       plain(func(text string) { c.print(strings.ReplaceAll(text, "{id}", c.session) + "\n") }),
		"err":       plain(func(text string) { fmt.Fprintln(os.Stderr, strings.ReplaceAll(text, "{id}", c.session)) }),
		"bytes":     plain(func(quoted string) { c.print(must(strconv.Unquote(quoted))) }),
		"junk":      plain(c.junk),
		"err-flood": plain(func(n string) { fmt.Fprint(os.Stderr, strings.Repeat(strings.Repeat("e", 99)+"\n", number(n))) }),
		"read":      func(string) bool { return c.waitFor(c.answers) },
		"await":     c.await,
		"hang":      func(string) bool { return c.await("") },
		"touch":     plain(func(file string) { writePID(file, os.Getpid()) }),
		"spawn":     plain(func(file string) { spawn(file, false) }),
		"setsid":    plain(func(file string) { spawn(file, true) }),
		"stubborn": plain(func(string) {
			c.stubborn.Store(true)
			signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
		}),
		"linger": plain(c.linger),
		"exit":   plain(func(status string) { os.Exit(number(status)) }),
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(text string) int { return must(strconv.Atoi(text)) }

func (c *cli) print(text string) { _, _ = c.out.WriteString(text) }

func (c *cli) frame(frame object) {
	frame["session_id"] = c.session
	c.print(string(must(json.Marshal(frame))) + "\n")
}

func (c *cli) init(id string) {
	c.session = cmp.Or(id, c.session)
	c.frame(object{"type": "system", "subtype": "init", "claude_code_version": protocolVersion, "model": model})
}

// assistant returns a frame with the fields of the real CLI's, in its order.
func (c *cli) assistant(text string) string {
	return `{"type":"assistant","message":{"id":"msg_1","type":"message","role":"assistant","model":"` + model +
		`","content":[{"type":"text","text":` + string(must(json.Marshal(text))) +
		`}],"usage":{"input_tokens":100,"output_tokens":1}},"parent_tool_use_id":null,"session_id":"` + c.session + "\"}\n"
}

func (c *cli) say(text string) {
	c.answer, c.finished = text, false
	c.print(c.assistant(text))
}

// message is assistant with all that the real CLI adds, and with an id, a uuid and a usage of its own.
func (c *cli) message(text string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":"msg_%016x","type":"message","role":"assistant","model":%q,`+
		`"content":[{"type":"text","text":%s}],"stop_reason":null,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":%d},`+
		`"context_management":null},"parent_tool_use_id":null,"session_id":%q,"uuid":%q,"timestamp":%q}`+"\n",
		rand.Uint64(), model, must(json.Marshal(text)), 100+rand.N(900), 10_000+rand.N(90_000), 100+rand.N(900), 10+rand.N(90),
		c.session, uuid.NewString(), time.Now().UTC().Format("2006-01-02T15:04:05.000Z"))
}

func lorem(size int) string {
	const words = "lorem ipsum dolor sit amet "
	return strings.Repeat(words, size/len(words)+1)[:size]
}

func (c *cli) flood(argument string) {
	count, size, _ := strings.Cut(argument, " ")
	line := c.assistant(lorem(max(0, number(size)-len(c.assistant("")))))
	for range number(count) {
		c.print(line)
	}
}

func (c *cli) messages(argument string) {
	count, size, _ := strings.Cut(argument, " ")
	text := lorem(max(0, number(size)-len(c.message(""))))
	for range number(count) {
		c.print(c.message(text))
	}
}

func (c *cli) cat(file string) {
	_ = c.out.Flush()
	child := exec.CommandContext(context.Background(), "cat", file)
	child.Stdout = os.Stdout
	must(0, child.Run())
}

func sentAt() string { return fmt.Sprintf("sent at %d;", time.Now().UnixNano()) }

func (c *cli) tick(argument string) {
	c.pace(argument, func() { c.print(c.message(sentAt() + strings.Repeat(".", 220))) })
}

func (c *cli) drip(argument string) {
	c.pace(argument, func() { c.delta(sentAt()) })
}

func (c *cli) stream(argument string) {
	c.pace(argument, func() { c.delta("a **word** ") })
}

// pace reads "N PAUSE", and prints that many times, a pause apart.
func (c *cli) pace(argument string, printOne func()) {
	count, pause, _ := strings.Cut(argument, " ")
	ticker := time.NewTicker(must(time.ParseDuration(pause)))
	defer ticker.Stop()
	for range number(count) {
		<-ticker.C
		printOne()
		_ = c.out.Flush()
	}
}

func (c *cli) delta(text string) {
	c.print(`{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":` +
		string(must(json.Marshal(text))) + `}},"session_id":"` + c.session + `","parent_tool_use_id":null,"uuid":"` + uuid.NewString() + "\"}\n")
}

func (c *cli) result() {
	c.finished = true
	c.frame(object{
		"type": "result", "subtype": "success", "is_error": false, "num_turns": 1, "result": c.answer,
		"model_usage_since_last_result": object{model: object{"inputTokens": 100, "outputTokens": 20, "costUSD": 0.001}},
	})
}

func (c *cli) junk(size string) {
	piece := strings.Repeat("j", 64<<10)
	for left := number(size); left > 0; left -= len(piece) {
		c.print(piece[:min(left, len(piece))])
	}
}

func (c *cli) waitFor(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-c.interrupts:
		return false
	}
}

// await waits for ever if the name is empty.
func (c *cli) await(file string) bool {
	pause := 5 * time.Millisecond
	if file == "" {
		pause = time.Hour
	}
	for !exists(file) {
		select {
		case <-time.After(pause):
		case <-c.interrupts:
			return false
		}
	}
	return true
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// linger also makes FILE.dying when the signal comes.
func (c *cli) linger(file string) {
	c.stubborn.Store(true)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		writePID(file+".dying", os.Getpid())
		c.await(file)
		os.Exit(143)
	}()
}

func writePID(file string, pid int) {
	must(0, os.WriteFile(file, []byte(strconv.Itoa(pid)), 0o600))
}

func spawn(file string, ownSession bool) {
	child := exec.CommandContext(context.Background(), "sleep", "600")
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: ownSession}
	must(0, child.Start())
	writePID(file, child.Process.Pid)
}
