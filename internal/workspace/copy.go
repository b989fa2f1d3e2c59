package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const maxCopyTime = 10 * time.Minute

// fillScript makes $1 a repository with one commit, of the files of the directory that it runs in, or else of
// the tree $2. $3 is a pattern for what to leave out, and $4 is empty outside a repository. A failure leaves nothing.
const fillScript = `copy=$1 tree=$2 except=$3 in_repository=$4
trap 'rm -rf "$copy"' EXIT
trap 'exit 1' TERM
git -c init.defaultBranch=main init --quiet --template= "$copy"
list() { printf '.\0'; }
force=
if [ -n "$in_repository" ] && { [ -n "$tree" ] || ! git check-ignore --quiet .; }; then
	force=--force # a file that is tracked there is tracked here, even if it is ignored
	exclude=$(git rev-parse --git-path info/exclude)
	if [ -f "$exclude" ]; then mkdir "$copy/.git/info"; cp "$exclude" "$copy/.git/info"; fi
	list() {
		{ git ls-files -z --cached --others --exclude-standard || kill $$; } |
			xargs -0 sh -c 'for f; do if [ -e "./$f" ] || [ -L "./$f" ]; then printf "./%s\0" "$f"; fi; done' sh
	}
fi
if [ -n "$tree" ]; then
	( # Not git archive, which obeys export-ignore.
		GIT_DIR=$(git rev-parse --absolute-git-dir)
		export GIT_DIR GIT_WORK_TREE="$copy" GIT_INDEX_FILE="$copy/.git/source"
		cd "$copy"
		git read-tree "$tree"
		git checkout-index --all
		rm -f .git/source
	)
else
	list | { tar -cf - --exclude=.git --exclude="$except" --null -T - || kill $$; } | tar -xf - --no-same-owner -C "$copy"
fi
cd "$copy"
export GIT_AUTHOR_NAME=Belay GIT_AUTHOR_EMAIL=belay@localhost GIT_COMMITTER_NAME=Belay GIT_COMMITTER_EMAIL=belay@localhost
# Into packs, and not a file for each object. Git searches the open pack for each, so that is kept small.
git -c core.bigFileThreshold=0 -c pack.packSizeLimit=16m -c pack.compression=1 -c core.fsync=none add --all $force
git -c gc.auto=0 -c maintenance.auto=false commit --quiet --allow-empty --no-gpg-sign --message='Start'
git rev-parse HEAD
trap - EXIT`

// Copy is a private copy that has been planned.
type Copy struct {
	Workspace
	// From is the directory that is copied, and Top that of the working tree which it is in, if any.
	From, Top string

	tree    string // to take in place of the files, unless empty
	dataDir string
}

// PlanCopy returns the copy of a plan's directory, as it is or as the plan's base has it. It makes nothing.
func (m *Manager) PlanCopy(ctx context.Context, plan Plan) (*Copy, error) {
	host, err := m.hosts.Host(plan.Worker)
	if err != nil {
		return nil, err
	}
	info, err := host.Info(ctx)
	if err != nil {
		return nil, err
	}
	from, err := host.Stat(ctx, plan.Dir)
	if err != nil {
		return nil, fmt.Errorf("look at %s: %w", plan.Dir, err)
	}
	dataDir, err := host.Stat(ctx, info.DataDir)
	if err != nil {
		return nil, fmt.Errorf("look at the data directory: %w", err)
	}
	if from.Path == dataDir.Path {
		return nil, fault.Field("copy", "%s is Belay's own data directory", plan.Dir)
	}
	path := filepath.Join(info.DataDir, "copies", plan.ID)
	c := &Copy{
		Workspace: Workspace{ID: plan.ID, Worker: plan.Worker, Repository: path, Path: path, Origin: Origin{Copied: true}},
		From:      from.Path, dataDir: dataDir.Path,
	}
	if c.Top, err = findTop(ctx, host, plan.Dir); err != nil && !isNotARepository(err) {
		return nil, err
	}
	if plan.Base != "" {
		c.tree, err = c.treeAt(ctx, host, plan.Base)
		return c, err
	}
	return c, nil
}

// treeAt returns what a branch or a commit has of the directory.
func (c *Copy) treeAt(ctx context.Context, host proc.Host, base string) (string, error) {
	if c.Top == "" {
		return "", fault.Field("base", "%s is not in a git repository", c.From)
	}
	repo := repository{git: git{host: host, dir: c.From}} // not at the top, so that ./ means the directory
	_, commit, err := repo.resolveBase(ctx, base)
	if err != nil {
		return "", err
	}
	tree, err := repo.lookUp(ctx, commit+":./")
	if err == nil && tree == "" {
		err = fault.Field("base", "%q does not have the directory %s", base, c.From)
	}
	return tree, err
}

// AddCopy makes a copy. Its notes say what had to be left out.
func (m *Manager) AddCopy(ctx context.Context, c *Copy) (notes []string, err error) {
	host, err := m.hosts.Host(c.Worker)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxCopyTime)
	defer cancel()
	except := ".git"
	if inside, ok := strings.CutPrefix(c.dataDir, strings.TrimSuffix(c.From, "/")+"/"); ok {
		except = "./" + strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(inside)
	}
	out, err := git{host: host, dir: c.From}.script(ctx, fillScript, c.Path, c.tree, except, c.Top)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("copying %s took longer than %s", c.From, maxCopyTime)
	} else if err != nil {
		return nil, fmt.Errorf("copy %s: %w", c.From, err)
	}
	c.Origin.Commit = strings.TrimSpace(string(out.Stdout))
	if c.From != c.Top {
		return nil, nil
	}
	left, err := include(ctx, host, c.From, c.Path)
	return notCopied(left), err
}

func removeCopy(ctx context.Context, host proc.Host, w *Workspace) error {
	return errors.Join(host.RemoveAll(ctx, w.Path), removeSnapshot(ctx, host, w.ID))
}

// scriptPrelude gives a script the same git as try does.
const scriptPrelude = `set -e
git() { command git --no-optional-locks -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.splitIndex=false -c core.safecrlf=false -c core.quotePath=false "$@"; }
`

// script runs many commands under one keeper, since a batch pays for each keeper with every trial. Output that is too long is no error.
func (g git) script(ctx context.Context, script string, args ...string) (proc.Captured, error) {
	out, err := g.host.Run(ctx, proc.Command{
		Path: "sh", Args: append([]string{"-c", scriptPrelude + script, "sh"}, args...), Dir: g.dir, Unset: hookVariables,
		// Messages in English, for IsDiskFull, and no ._ files from macOS's tar.
		Env: map[string]string{"LANGUAGE": "C", "LC_MESSAGES": "C", "COPYFILE_DISABLE": "1"},
	})
	if err == nil && out.Code != 0 && len(out.Stdout) < proc.MaxCaptured {
		err = fault.New(fault.Conflict, codeGitFailed, "%.2000s", strings.TrimSpace(string(out.Stderr)))
	}
	return out, err
}

// IsDiskFull reports whether an error says so. Those of commands and of workers are only text.
func IsDiskFull(err error) bool {
	if err == nil {
		return false
	}
	text := strings.ToLower(err.Error())
	return fault.Is(err, fault.StorageFull) || strings.Contains(text, "no space left on device") || strings.Contains(text, "quota exceeded") ||
		strings.Contains(text, ": wrote only ") // GNU tar, of a block that half fits
}
