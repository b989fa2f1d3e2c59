package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
)

const maxWholePatchTime = 2 * time.Minute

// scratchScript has the rest of a script use a copy of the index, and write objects only to $1.
// It never takes a repository further up for one that the agent has removed.
const scratchScript = `export GIT_CEILING_DIRECTORIES="${PWD%/*}"
paths=$(git rev-parse --git-path objects --git-path index)
{ read -r objects; read -r index; } <<END
$paths
END
case $objects in /*) ;; *) objects=$PWD/$objects ;; esac
mkdir -p "$1/info"
printf '%s\n' "$objects" >"$1/info/alternates"
export GIT_OBJECT_DIRECTORY="$1" GIT_INDEX_FILE="$1/index-$$"
if [ -e "$index" ]; then cp -p "$index" "$GIT_INDEX_FILE"; fi
add() { git add --ignore-errors "$@" -- . || [ $? = 1 ]; }
`

// Restart moves the origin of one of Belay's working trees to the files as they are now, however many have changed.
func (m *Manager) Restart(ctx context.Context, w *Workspace) error {
	out, err := m.scratchScript(ctx, w, `add --all; git write-tree`)
	if err != nil {
		return fmt.Errorf("note the files of %s: %w", w.Path, err)
	}
	w.Origin.Tree, w.Origin.Snapshot = strings.TrimSpace(string(out.Stdout)), w.ID
	return nil
}

// WholePatch returns all that has changed since a workspace's origin, as git apply takes it.
// Of one over proc.MaxCaptured it returns the files that fit, and says that it is cut.
func (m *Manager) WholePatch(ctx context.Context, w *Workspace) (patch []byte, cut bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxWholePatchTime)
	defer cancel()
	const script = `add --intent-to-add; git diff-index --patch --binary --find-renames --ignore-submodules=dirty "$2" --`
	out, err := m.scratchScript(ctx, w, script, cmp.Or(w.Origin.Tree, w.Origin.Commit))
	if err != nil {
		return nil, false, fmt.Errorf("compare the files of %s: %w", w.Path, err)
	}
	if len(out.Stdout) < proc.MaxCaptured {
		return out.Stdout, false, nil
	}
	return out.Stdout[:bytes.LastIndex(out.Stdout, []byte("\n"+patchHeader))+1], true, nil
}

func (m *Manager) scratchScript(ctx context.Context, w *Workspace, script string, args ...string) (proc.Captured, error) {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return proc.Captured{}, err
	}
	objects, err := objectDir(ctx, host, w.ID)
	if err != nil {
		return proc.Captured{}, err
	}
	return git{host: host, dir: w.Path}.script(ctx, scratchScript+script, append([]string{objects}, args...)...)
}
