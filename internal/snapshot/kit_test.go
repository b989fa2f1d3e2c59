package snapshot

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunIsolated(m) }

// inProcess is a host that runs Main without a process of its own.
type inProcess struct{ proc.Host }

func (inProcess) Run(_ context.Context, command proc.Command) (proc.Captured, error) {
	var out bytes.Buffer
	err := Main(command.Args[1:], &out)
	return proc.Captured{Stdout: out.Bytes()}, err
}

// project is a repository with a store. Beside it is the directory outside.
type project struct {
	Store
	t *testing.T
}

// newProject commits a.txt, of nine lines, and dir/b.txt.
func newProject(t *testing.T) project {
	t.Parallel()
	testkit.NeedGit(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	p := project{Store{Host: inProcess{}, Dir: dir + "/store", Top: dir + "/repo"}, t}
	require.NoError(t, os.Mkdir(p.Top, 0o755))
	p.sh(`git init -q --template= -b main; mkdir dir ../outside; seq 9 > a.txt; echo b > dir/b.txt; git add .; git commit -qm first`)
	return p
}

// helpers are for the scripts: sed -i differs from one system to the next.
const helpers = `umask 022; edit() { sed "$1" "$2" > ../edited; cat ../edited > "$2"; }
forget() { git reflog expire --expire=now --all; git gc -q --prune=now; }
`

func (p project) sh(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-euc", helpers+script)
	cmd.Dir = p.Top
	out, err := cmd.CombinedOutput()
	require.NoError(p.t, err, "%s", out)
	return string(out)
}

// turn runs a script between two snapshots.
func (p project) turn(script string) Compared {
	p.t.Helper()
	before, err := p.Take(p.t.Context())
	require.NoError(p.t, err)
	p.sh(script)
	after, err := p.TakeAndCompare(p.t.Context(), before.ID, 1<<30)
	require.NoError(p.t, err)
	return after
}

func (p project) plan(changes ...ID) Plan {
	p.t.Helper()
	plan, err := p.PlanUndo(p.t.Context(), changes...)
	require.NoError(p.t, err)
	return plan
}

func (p project) undo(changes ...ID) Plan {
	p.t.Helper()
	plan := p.plan(changes...)
	require.Empty(p.t, plan.Conflicts)
	if plan.Change != "" {
		require.NoError(p.t, p.Apply(p.t.Context(), plan.Change))
	}
	return plan
}

func (p project) files() map[string]string { return testkit.Files(p.t, p.Top) }
