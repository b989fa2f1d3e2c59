package workspace

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

// plainHost runs commands without a keeper, which costs several times what git does. It can cut none.
type plainHost struct {
	proc.Host
	t *testing.T
}

func (h plainHost) Run(_ context.Context, command proc.Command) (proc.Captured, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = command.Dir, &stdout, &stderr
	for name, value := range proc.Environment(command) {
		if value == proc.FilesDir {
			value = h.t.TempDir()
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return proc.Captured{}, err
	}
	return proc.Captured{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.Bytes(), Stderr: stderr.Bytes()}, nil
}

// setUpPlain is setUp on a plainHost.
func setUpPlain(t *testing.T, script string) fixture {
	t.Helper()
	f := setUp(t, script)
	f.host = plainHost{f.host, t}
	f.Manager = NewManager(oneHost{f.host})
	return f
}

// task is a worktree of a fixture's repository.
type task struct {
	fixture
	*Action
	w     *Workspace
	moves []Advance
}

func (f fixture) task(script string) *task {
	f.Helper()
	w, _ := f.worktree("one", f.dir)
	return f.taskIn(w, script)
}

func (f fixture) taskIn(w *Workspace, script string) *task {
	f.Helper()
	f.shIn(w.Path, script)
	worktree := w
	if !w.IsWorktree() {
		worktree = nil
	}
	checkout, err := f.Checkout("", w.Path, w, worktree)
	require.NoError(f, err)
	action, err := checkout.Begin(f.Context())
	require.NoError(f, err)
	return &task{fixture: f, Action: action, w: w}
}

func (k *task) do(script string) string { return k.shIn(k.w.Path, script) }

func (k *task) merge(squash bool, message string) (string, error) {
	return k.Merge(k.Context(), Merge{
		Squash: squash, Message: message, Title: "The task", CheckIdle: func(string) error { return nil },
		Record: func(move Advance) error {
			k.moves = append(k.moves, move)
			return nil
		},
	})
}

func (k *task) mustMerge(squash bool, message string) string {
	k.Helper()
	commit, err := k.merge(squash, message)
	require.NoError(k, err)
	return commit
}

func (k *task) status() GitStatus {
	k.Helper()
	status, err := k.Status(k.Context())
	require.NoError(k, err)
	return status
}

func (k *task) unsaved() string {
	k.Helper()
	losses, err := k.Losses(k.Context(), k.w)
	require.NoError(k, err)
	return losses.Unsaved()
}

func (k *task) againstBase() []string {
	k.Helper()
	diff, err := k.Diff(k.Context(), AgainstBase)
	require.NoError(k, err)
	return summarize(diff)
}

// refused checks an error's code, and some words of its detail.
func (f fixture) refused(err error, code string, words ...string) {
	f.Helper()
	known, ok := errors.AsType[*fault.Error](err)
	require.True(f, ok, "%v", err)
	assert.Equal(f, code, known.Code, known.Detail)
	for _, word := range words {
		assert.Contains(f, known.Detail, word)
	}
}

func (f fixture) hook(name, script string) {
	f.Helper()
	testkit.WriteScript(f, filepath.Join(f.dir, ".git", "hooks", name), script)
}

func second[T any](_ T, err error) error { return err }

// traces prints what a merge must never leave in a repository.
const traces = `find .git -name '*.lock' -o -name '*.belay' -o -name SQUASH_MSG -o -name MERGE_HEAD -o -name stash`
