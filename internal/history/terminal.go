package history

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// TerminalCommand returns the shell command that continues a block's
// conversation. If the CLI has lost it, it is put back first.
func (h *History) TerminalCommand(ctx context.Context, b *blocks.Block) (string, error) {
	a, err := h.deps.Agents.Get(b.Agent)
	if err != nil {
		return "", err
	}
	if a.Driver.Store() == nil {
		return "", fault.New(fault.Conflict, "no_terminal", "the agent %s cannot be continued in a terminal", a.Name)
	}
	session := sessionOf(b.Conversation())
	if session == "" {
		return "", fault.New(fault.Conflict, "no_conversation", "the agent has no conversation for this block yet: send a message first")
	}
	if err := h.withMirror(ctx, b.ID, "", func(m *mirror) (err error) {
		if a.Command.Path == proc.Self {
			a.Command.Path, err = m.host.LookPath(ctx, proc.Self)
		}
		return cmp.Or(err, m.handOver(ctx))
	}); err != nil {
		return "", err
	}
	return commandLine(a, b.Cwd, session), nil
}

// handOver makes the files whole for someone else to open, unless a process of the block's is writing them.
func (m *mirror) handOver(ctx context.Context) error {
	if err := m.update(ctx, beforeResume); err != nil || m.block.Private.Turn != nil {
		return err
	}
	if usable, err := m.usable(ctx); err != nil || !usable {
		return err
	}
	if m.found && !m.Files[0].Short && !m.misplaced(ctx) {
		return nil
	}
	m.Outdated = m.block.Private.Process // it may hold the old file open
	return m.placeAll(ctx)
}

// commandLine shows only those of a profile's variables that decide where its conversations are. Others may be secrets.
func commandLine(a agent.Agent, cwd, sessionID string) string {
	store, shown := a.Driver.Store(), map[string]string{}
	show := func(name string) string {
		if value, ok := a.Command.Env[name]; ok {
			shown[name] = value
		}
		return a.Command.Env[name]
	}
	store.Root(show, show("HOME"))

	words := []string{"cd", quote(cwd), "&&"}
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		words = append(words, name+"="+quote(shown[name]))
	}
	for _, word := range slices.Concat([]string{a.Command.Path}, a.Command.Args, store.TerminalArgs(sessionID)) {
		words = append(words, quote(word))
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// quote makes a word literal in sh, bash, zsh and fish alike.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(word) + "'"
}
