package workspace

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc"
)

// watchedHost calls a function after every command.
type watchedHost struct {
	proc.Host
	after func()
}

func (h watchedHost) Run(ctx context.Context, command proc.Command) (proc.Captured, error) {
	defer h.after()
	return h.Host.Run(ctx, command)
}

// A server that dies between two commands leaves just what the first has left.
func TestBaseIsWholeBetweenAnyTwoCommandsOfAMerge(t *testing.T) {
	f := setUpPlain(t, committed)
	k := f.task(`echo work >a; rm b; echo work >new`)
	var states []string
	k.Action.host = watchedHost{f.host, func() {
		look := exec.Command("sh", "-c", `git log --format=%s; git --no-optional-locks status --porcelain; `+traces)
		look.Dir = f.dir
		state, err := look.CombinedOutput()
		assert.NoError(t, err)
		states = append(states, string(state))
	}}
	k.mustMerge(true, "")
	assert.Equal(t, []string{"first\n", "The task\nfirst\n"}, slices.Compact(states))
}

// mortalHost answers nothing once it has run the script that moves a branch.
type mortalHost struct {
	proc.Host
	dead *bool
}

func (h mortalHost) Run(ctx context.Context, command proc.Command) (proc.Captured, error) {
	if *h.dead {
		return proc.Captured{}, proc.ErrUnreachable
	}
	*h.dead = slices.ContainsFunc(command.Args, func(arg string) bool { return strings.HasSuffix(arg, advanceScript) })
	return h.Host.Run(ctx, command)
}

func TestMoveThatIsKilledOutrightIsFinishedOrTakenBack(t *testing.T) {
	// Each command has a process group of its own, which is all that this kills.
	const killOnce = `if [ -e .git/index.belay ] && mkdir .git/killed 2>/dev/null; then kill -9 0; fi`
	for name, step := range map[string]struct {
		arm    func(fixture)
		merged bool
	}{
		"reading the files":   {func(f fixture) { f.sh(`git config filter.f.clean '` + killOnce + `; cat'; touch -t 200001010000 c`) }, false},
		"with the ref locked": {func(f fixture) { f.hook("reference-transaction", `[ $1 = prepared ] || exit 0; `+killOnce) }, false},
		"with the ref moved":  {func(f fixture) { f.hook("reference-transaction", `[ $1 = committed ] || exit 0; `+killOnce) }, true},
		"writing the files":   {func(f fixture) { f.sh(`git config filter.f.smudge '` + killOnce + `; cat'`) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, committed+`echo 'c filter=f' >.git/info/attributes`)
			k := f.task(`echo work >a; rm b; echo work >c; echo work >d; echo work >new; git add .; git commit -qm work`)
			f.sh(`echo mine >note`)
			step.arm(f)
			k.Action.host = mortalHost{f.host, new(false)}
			require.Error(t, second(k.merge(true, "")))
			require.Contains(t, f.sh(traces), "index.lock")

			f.sh(`echo 'edited after the crash' >d`)
			require.NoError(t, f.FinishAdvance(t.Context(), k.moves[0]))
			assert.Equal(t, step.merged, f.sh(`git log -1 --format=%s`) == "work")
			assert.Equal(t, "M d\n?? note\nedited after the crash", f.sh(`git status --porcelain; cat d; `+traces))
		})
	}
}
