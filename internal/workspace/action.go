package workspace

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	// maxOutput is how much hooks may print, and maxShownOutput how much of its end is shown.
	maxOutput      = 64 << 20
	maxShownOutput = 64 << 10
	// maxQuotedOutput is how much of its end goes into an error.
	maxQuotedOutput = 1400
	// tidyTime bounds what must be done even after an action is cancelled.
	tidyTime = time.Minute
)

var errTooLoud = fault.New(fault.Conflict, codeGitFailed, "git or a hook printed more than 64 MiB, and was stopped")

// noPrompts makes git, ssh and credential helpers fail where they would ask.
// A process has no terminal in any case. The person's own GIT_ASKPASS stays, as it may need no answer.
var noPrompts = map[string]string{
	"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", "GCM_INTERACTIVE": "never", "SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "never",
}

// Action is one commit, update, merge, push or abort. Unlike a look, it runs git as the
// person would: with their identity, hooks and credentials. What those print is its output.
type Action struct {
	*Checkout
	files string // a directory of its own
}

// Begin returns an action, which must be ended. A working tree must have only one at a time.
func (c *Checkout) Begin(ctx context.Context) (*Action, error) {
	files, err := scratchPath(ctx, c.host)
	if c.worktree != nil { // a merge may outlive this process, and its files must not be cleared meanwhile
		files, err = objectDir(ctx, c.host, filepath.Join(c.worktree.ID, "action-"+rand.Text()))
	}
	if err != nil {
		return nil, err
	}
	a := &Action{Checkout: c, files: files}
	if err := c.host.WriteAt(ctx, a.outputFile(), 0, nil); err != nil {
		return nil, fmt.Errorf("make a file for git's output: %w", err)
	}
	return a, nil
}

// End removes the action's files, and returns the end of its output.
func (a *Action) End(ctx context.Context) string {
	ctx, cancel := tidying(ctx)
	defer cancel()
	output := a.Output(ctx)
	_ = a.host.RemoveAll(ctx, a.files) // or else they go later
	return output
}

func tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
}

func (a *Action) outputFile() string { return filepath.Join(a.files, "output") }

// Output returns the end of what has been printed so far, or "" if that cannot be read.
func (a *Action) Output(ctx context.Context) string { return a.outputFrom(ctx, 0) }

func (a *Action) outputSize(ctx context.Context) int64 {
	info, _ := a.host.Stat(ctx, a.outputFile())
	return info.Size
}

func (a *Action) outputFrom(ctx context.Context, offset int64) string {
	data, _ := a.host.ReadAt(ctx, a.outputFile(), max(offset, a.outputSize(ctx)-maxShownOutput), maxShownOutput)
	return string(data)
}

// outcome is how a command that ran as the person ended.
type outcome struct {
	code   int
	output string
}

// explain returns an error that says what happened, and then what was printed.
func (o outcome) explain(code, format string, args ...any) error {
	printed := strings.TrimSpace(o.output)
	if over := len(printed) - maxQuotedOutput; over > 0 {
		printed = "…" + strings.ToValidUTF8(printed[over:], "")
	}
	return fault.New(fault.Conflict, code, "%s", strings.TrimSpace(fmt.Sprintf(format, args...)+"\n"+printed))
}

// gitScript turns off the housekeeping that git would start in the background. That would be killed when git exits, and leave its locks.
const gitScript = `exec git -c maintenance.auto=false -c gc.auto=0 "$@"`

// asPerson runs git in a directory.
func (a *Action) asPerson(ctx context.Context, dir string, args ...string) (outcome, error) {
	return a.script(ctx, dir, gitScript, args...)
}

// script runs a shell script in a directory. It goes to a file, so that its output can be read while it runs, on any host.
func (a *Action) script(ctx context.Context, dir, script string, args ...string) (outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go a.limitOutput(ctx, cancel)
	start := a.outputSize(ctx)
	out, err := a.host.Run(ctx, proc.Command{
		Path: "sh", Args: slices.Concat([]string{"-c", "exec >>\"$1\" 2>&1; shift\n" + script, "belay", a.outputFile()}, args),
		Dir: dir, Env: noPrompts, Unset: slices.Concat(hookVariables, []string{"GPG_TTY"}),
	})
	if ctx.Err() != nil {
		return outcome{}, context.Cause(ctx)
	} else if err != nil {
		return outcome{}, err
	}
	return outcome{code: out.Code, output: a.outputFrom(ctx, start)}, nil
}

func (a *Action) limitOutput(ctx context.Context, cancel context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			if a.outputSize(ctx) > maxOutput {
				cancel(errTooLoud)
			}
		}
	}
}

// writeFile gives the action a file, and returns its path. Text that git reads from one cannot be taken for an option.
func (a *Action) writeFile(ctx context.Context, name, content string) (string, error) {
	path := filepath.Join(a.files, name)
	return path, a.host.WriteAt(ctx, path, 0, []byte(content))
}

// checkIdentity refuses before anything is staged, where git would afterwards.
func (g git) checkIdentity(ctx context.Context) error {
	for _, who := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if out, err := g.try(ctx, "var", who); err != nil {
			return err
		} else if out.Code != 0 {
			return fault.New(fault.Conflict, "no_identity", `git does not know who you are on the machine where this block works: `+
				`run git config --global user.name "Your Name" and git config --global user.email you@example.com there`)
		}
	}
	return nil
}

// checkOnBranch refuses a working tree whose commits would belong to no branch.
func (s state) checkOnBranch() error {
	switch {
	case s.operation == "rebase" || s.operation == "am":
		return fault.New(fault.Conflict, "conflict", "git %s has stopped half-way%s: have the agent finish it, or abort it", s.operation, s.conflictsNamed())
	case s.branch == "":
		return fault.New(fault.Conflict, "detached_head", "no branch is checked out in %s: run git switch there, or have the agent do so", s.dir)
	default:
		return nil
	}
}

func (s state) conflictsNamed() string {
	if len(s.conflicts) == 0 {
		return ""
	}
	return ", with conflicts in " + nameSome(s.conflicts)
}
