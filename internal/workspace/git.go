package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// hookVariables are those that a server inherits if it was started from a git hook.
var hookVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS"}

// git runs git in one directory of a host.
type git struct {
	host proc.Host
	dir  string
	env  map[string]string
}

// try returns a non-zero exit as it is.
func (g git) try(ctx context.Context, args ...string) (proc.Captured, error) {
	return g.host.Run(ctx, proc.Command{
		Path: "git",
		Args: slices.Concat([]string{
			"--no-optional-locks",
			"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=", "-c", "core.splitIndex=false",
			"-c", "core.safecrlf=false", "-c", "core.quotePath=false",
		}, args),
		Dir:   g.dir,
		Env:   g.env,
		Unset: hookVariables,
	})
}

// run returns the whole output, less its last newline, of a command that must succeed.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	out, err := g.try(ctx, args...)
	if err == nil && out.Code != 0 {
		err = gitFailed(out)
	}
	return strings.TrimSuffix(string(out.Stdout), "\n"), err
}

// answer is run for a command that says "none" or "no" by exiting with 1.
func (g git) answer(ctx context.Context, args ...string) (string, error) {
	out, err := g.try(ctx, args...)
	if err == nil && out.Code != 0 && out.Code != 1 {
		err = gitFailed(out)
	}
	return strings.TrimSuffix(string(out.Stdout), "\n"), err
}

// literally returns pathspecs that match some paths, whatever characters those have.
func literally(paths []string) []string {
	specs := make([]string, len(paths))
	for i, path := range paths {
		specs[i] = ":(literal)" + path
	}
	return specs
}

// alternates returns a value for GIT_ALTERNATE_OBJECT_DIRECTORIES.
func alternates(dirs ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := make([]string, len(dirs))
	for i, dir := range dirs {
		quoted[i] = `"` + escape.Replace(dir) + `"`
	}
	return strings.Join(quoted, ":")
}

const codeGitFailed = "git_failed"

func gitFailed(out proc.Captured) error {
	why := strings.TrimSpace(string(out.Stderr))
	if out.Truncated {
		why = "it printed more than can be read"
	}
	return fault.New(fault.Conflict, codeGitFailed, "git failed: %s", why)
}

// repository is a working tree. Its git runs at the top.
type repository struct {
	git
	commonDir string // shared by all the worktrees of a repository
	index     string
	head      string // empty before the first commit
}

// project returns the directory that all the worktrees of a repository belong to.
func (r repository) project() string {
	if filepath.Base(r.commonDir) == ".git" {
		return filepath.Dir(r.commonDir)
	}
	return r.dir
}

const codeNotARepository = "not_a_repository"

func notARepository(format string, args ...any) error {
	return fault.New(fault.Conflict, codeNotARepository, format, args...)
}

func isNotARepository(err error) bool { return fault.HasCode(err, codeNotARepository) }

// open finds the working tree that holds dir.
func open(ctx context.Context, host proc.Host, dir string) (repository, error) {
	top, err := findTop(ctx, host, dir)
	if err != nil {
		return repository{}, err
	}
	g := git{host: host, dir: top}
	out, err := g.try(ctx, "rev-parse", "--git-common-dir", "--git-path", "index", "--verify", "--quiet", "HEAD")
	if errors.Is(err, proc.ErrNoCommand) {
		return repository{}, notARepository("git is not installed, so %s cannot be read as a repository", top)
	} else if err != nil {
		return repository{}, err
	}
	lines := strings.Split(string(out.Stdout), "\n")
	if len(lines) < 3 {
		return repository{}, notARepository("git cannot read %s: %s", top, strings.TrimSpace(string(out.Stderr)))
	}
	return repository{git: g, commonDir: within(top, lines[0]), index: within(top, lines[1]), head: lines[2]}, nil
}

// findTop looks for .git itself, so that a plain directory costs no process.
func findTop(ctx context.Context, host proc.Host, dir string) (string, error) {
	info, err := host.Stat(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", notARepository("%s no longer exists", dir)
	} else if err != nil {
		return "", err
	}
	for top := info.Path; ; top = filepath.Dir(top) {
		_, err := host.Stat(ctx, filepath.Join(top, ".git"))
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return top, err
		}
		if top == filepath.Dir(top) {
			return "", notARepository("%s is not in a git repository", dir)
		}
	}
}

// records splits output that ends each record with a NUL. A record that was cut short is left out.
func records(output string) []string {
	fields := strings.Split(output, "\x00")
	return fields[:len(fields)-1]
}
