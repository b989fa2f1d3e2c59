package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunIsolated(m) }

const committed = `git init -qb main; for f in a b c d; do seq -f "$f%g" 20 >$f; done; git add .; git commit -qm first; `

// fixture is a directory with an awkward name, and a host.
type fixture struct {
	*testing.T
	*Manager
	host proc.Host
	dir  string
}

type oneHost struct{ local proc.Host }

func (h oneHost) Host(string) (proc.Host, error) { return h.local, nil }

func setUp(t *testing.T, script string) fixture {
	t.Helper()
	t.Parallel()
	testkit.NeedGit(t)
	host, err := proc.NewLocal(proc.LocalConfig{DataDir: t.TempDir()})
	require.NoError(t, err)
	parent, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	f := fixture{t, NewManager(oneHost{host}), host, filepath.Join(parent, `my "prö:ject"`)}
	require.NoError(t, os.Mkdir(f.dir, 0o700))
	f.sh(script)
	return f
}

func (f fixture) sh(script string) string { return f.shIn(f.dir, script) }

func (f fixture) shIn(dir, script string) string {
	f.Helper()
	out, err := f.host.Run(f.Context(), proc.Command{Path: "sh", Args: []string{"-ec", script}, Dir: dir})
	require.NoError(f, err)
	require.Zero(f, out.Code, "%s", out.Stderr)
	return strings.TrimSpace(string(out.Stdout))
}

func (f fixture) begin() *Origin {
	f.Helper()
	w, err := f.Locate(f.Context(), "", f.dir)
	require.NoError(f, err)
	if w == nil {
		return nil
	}
	require.Equal(f, f.dir, w.Repository)
	w.ID = "first"
	require.NoError(f, f.Snapshot(f.Context(), w))
	return &w.Origin
}

// worktree makes one from a directory, and returns the same directory in it.
func (f fixture) worktree(id, dir string) (*Workspace, string) {
	f.Helper()
	w, err := f.PlanWorktree(f.Context(), Plan{ID: id, Dir: dir})
	require.NoError(f, err)
	cwd, err := f.AddWorktree(f.Context(), w, dir)
	require.NoError(f, err)
	return w, cwd
}

func (f fixture) changes(origin *Origin) (Diff, []string) {
	f.Helper()
	diff, err := (&Checkout{host: f.host, dir: f.dir, origin: origin}).Diff(f.Context(), AgainstStart)
	require.NoError(f, err)
	return diff, summarize(diff)
}

func summarize(diff Diff) (summary []string) {
	for _, file := range diff.Files {
		summary = append(summary, fmt.Sprintf("%s %s +%d -%d", file.Status, file.Path, file.Additions, file.Deletions))
	}
	return summary
}

func TestChangesAreMeasuredFromWhereTheBlockBegan(t *testing.T) {
	f := setUp(t, committed+`echo before >>a; echo before >>b; git add b; echo old >untouched; echo old >touched
		head -c 3000000 /dev/zero >dataset; echo '*.log' >.gitignore; git init -q nested`)
	origin := f.begin()
	_, summary := f.changes(origin)
	assert.Empty(t, summary)

	f.sh(`echo after >>a; echo new >>touched; mv c moved; git rm -q d; git commit -qm second d; git gc -q --prune=now
		echo 'diff --git a/x b/x' >created; echo x >ignored.log; printf '\0\1' >image`)
	diff, summary := f.changes(origin)
	assert.Equal(t, []string{
		"modified a +1 -0", "added created +1 -0", "deleted d +0 -20", "added image +0 -0", "renamed moved +0 -0", "modified touched +1 -0",
	}, summary)
	assert.Equal(t, f.sh("git rev-parse HEAD~"), diff.Base)
	assert.Contains(t, diff.Files[0].Patch, "\n before\n+after\n")
	assert.True(t, diff.Files[3].Binary)
	assert.Equal(t, "c", diff.Files[4].OldPath)
	assert.Contains(t, diff.Files[5].Patch, "\n old\n+new\n")

	require.NoError(t, f.Release(t.Context(), &Workspace{ID: "first"}, false))
	diff, summary = f.changes(origin)
	assert.Contains(t, summary, "modified a +2 -0", "without its snapshot, the commit is the base")
	assert.Equal(t, origin.Commit, diff.Base)
}

func TestLookingChangesNothingAndRunsNothing(t *testing.T) {
	f := setUp(t, committed+`echo dirty >>a; echo new >new; git update-index --split-index
		printf '#!/bin/sh\ntouch ../ran\n' >../spy; chmod +x ../spy; mkdir -p .git/hooks; cp ../spy .git/hooks/post-index-change
		echo '* diff=spy' >.gitattributes
		for key in core.fsmonitor diff.external diff.spy.textconv; do git config $key ../spy; done
		git config color.ui always; git config diff.noprefix true`)
	const fingerprint = `find .git -type f -exec cksum {} + | sort`
	before := f.sh(fingerprint)
	origin := f.begin()
	f.sh(`echo more >>a`)
	diff, _ := f.changes(origin)
	assert.True(t, strings.HasPrefix(diff.Files[0].Patch, "diff --git a/a b/a\n"), diff.Files[0].Patch)
	assert.Equal(t, before, f.sh(fingerprint))
	assert.NoFileExists(t, filepath.Join(f.dir, "../ran"))
}

func TestOddFilesKeepTheirOwnPatches(t *testing.T) {
	f := setUp(t, committed+`git checkout -qb side; echo side >b; git commit -qam side; git checkout -q main; echo main >b; git commit -qam main`)
	origin := f.begin()
	f.sh(`git merge side >/dev/null || true; rm a; ln -s c a; chmod +x c`)
	names := []string{"-dash", ":colon", "new\nline", "tab\t\"quote\"", "ünï côde"}
	for i, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(f.dir, name), fmt.Appendf(nil, "content %d\n", i), 0o600))
	}
	diff, _ := f.changes(origin)
	patches := map[string]string{}
	for _, file := range diff.Files {
		patches[file.Path] = file.Patch
	}
	require.Len(t, patches, len(names)+3)
	for i, name := range names {
		assert.Contains(t, patches[name], fmt.Sprintf("+content %d\n", i))
	}
	assert.Contains(t, patches["a"], "new file mode 120000")
	assert.Contains(t, patches["b"], "+<<<<<<<")
	assert.Contains(t, patches["c"], "new mode 100755")
}

func TestRepositoryWithoutCommits(t *testing.T) {
	f := setUp(t, `git init -q`)
	origin := f.begin()
	f.sh(`echo 1 >one; git add one; git commit -qm first; echo 2 >two`)
	diff, summary := f.changes(origin)
	assert.Equal(t, []string{"added one +1 -0", "added two +1 -0"}, summary)
	assert.Empty(t, diff.Base)
}

func TestDiffIsBounded(t *testing.T) {
	f := setUp(t, committed+`for n in 1 2 3 4 5 6; do seq 250000 >big$n; done; for n in $(seq 1000); do echo $n >small$n; done`)
	diff, summary := f.changes(nil)
	assert.True(t, diff.Truncated)
	require.Len(t, diff.Files, maxDiffFiles)
	assert.Equal(t, "added big6 +250000 -0", summary[5])
	for _, file := range diff.Files {
		require.True(t, file.Truncated, file.Path)
		require.LessOrEqual(t, len(file.Patch), maxPatchSize)
	}
}

func TestPlainDirectory(t *testing.T) {
	f := setUp(t, `mkdir src .hidden; touch src/main.go .hidden/main.go`)
	assert.Nil(t, f.begin())
	_, err := (&Checkout{host: f.host, dir: f.dir}).Diff(t.Context(), AgainstStart)
	assert.True(t, isNotARepository(err), err)
	_, err = f.PlanWorktree(t.Context(), Plan{ID: "one", Dir: f.dir})
	assert.True(t, fault.Is(err, fault.Invalid), err)

	files, err := Complete(t.Context(), f.host, f.dir, "main")
	require.NoError(t, err)
	assert.Equal(t, []string{"src/main.go"}, files)
	listing, err := Directories(t.Context(), f.host, f.dir+"/src/..")
	require.NoError(t, err)
	assert.Equal(t, Listing{Path: f.dir, Parent: filepath.Dir(f.dir), Directories: []string{".hidden", "src"}}, listing)
	_, err = Directories(t.Context(), f.host, f.dir+"/src/main.go")
	assert.True(t, fault.Is(err, fault.Invalid), err)
}

func TestCompletionRanksNamesFirst(t *testing.T) {
	f := setUp(t, committed+`mkdir main; touch main/x Main.go domain.go my_awesome_index main.log; echo '*.log' >.gitignore`)
	files, err := Complete(t.Context(), f.host, f.dir, "main")
	require.NoError(t, err)
	assert.Equal(t, []string{"Main.go", "domain.go", "main/x", "my_awesome_index"}, files)
}

func TestWorktreeKnowsItsUnsavedWork(t *testing.T) {
	f := setUp(t, committed+`mkdir sub; touch sub/file; git add .; git commit -qm sub`)
	w, cwd := f.worktree("one", filepath.Join(f.dir, "sub"))
	assert.Equal(t, filepath.Join(w.Path, "sub"), cwd)
	found, err := f.Locate(t.Context(), "", cwd)
	require.NoError(t, err)
	assert.Equal(t, f.dir, found.Repository)

	for _, step := range []struct{ dir, script, want string }{
		{cwd, `true`, ""},
		{cwd, `touch new`, "1 uncommitted change"},
		{cwd, `git add .; git commit -qm work; touch x y`, "2 uncommitted changes and 1 unmerged commit"},
		{cwd, `rm x y`, "1 unmerged commit"},
		{f.dir, `git merge -q belay/one`, ""},
		{cwd, `git checkout -q --detach; git commit -q --allow-empty -m loose`, "1 unmerged commit"},
		{cwd, `git checkout -qB belay/one; rm -r ` + "'" + w.Path + "'", "1 unmerged commit"},
	} {
		f.shIn(step.dir, step.script)
		losses, err := f.Losses(t.Context(), w)
		require.NoError(t, err)
		assert.Equal(t, step.want, losses.Unsaved(), step.script)
	}

	require.NoError(t, f.Release(t.Context(), w, false))
	assert.Equal(t, "* main", f.sh(`git branch`))
	assert.NotContains(t, f.sh(`git worktree list`), "-one")
}

func TestWorktreeOfAVanishedRepositoryCountsAsUnsaved(t *testing.T) {
	f := setUp(t, committed)
	w, _ := f.worktree("one", f.dir)
	require.NoError(t, os.RemoveAll(f.dir))
	losses, err := f.Losses(t.Context(), w)
	require.NoError(t, err)
	assert.Contains(t, losses.Unsaved(), "cannot be checked")
	require.NoError(t, f.Release(t.Context(), w, false))
	assert.NoDirExists(t, w.Path)
}

func TestLossesCountFilesAndNameWhatGitIgnores(t *testing.T) {
	f := setUp(t, committed+`printf '.env\nmodules/\n' >.gitignore; git add .; git commit -qm ignore`)
	w, cwd := f.worktree("one", f.dir)
	f.shIn(cwd, `mkdir new modules; touch .env new/1 new/2 new/3 modules/1 modules/2`)
	losses, err := f.Losses(t.Context(), w)
	require.NoError(t, err)
	assert.Equal(t, Losses{Uncommitted: 3, Ignored: []string{".env", "modules/"}}, losses)
}

func TestWorktreesOfOneRepositoryComeAndGoSideBySide(t *testing.T) {
	f := setUp(t, committed)
	var all errgroup.Group
	for n := range 12 {
		all.Go(func() error {
			w, err := f.PlanWorktree(t.Context(), Plan{ID: fmt.Sprint("n", n), Dir: f.dir})
			if err == nil {
				_, err = f.AddWorktree(t.Context(), w, f.dir)
			}
			if err != nil {
				return err
			}
			return f.Release(t.Context(), w, false)
		})
	}
	require.NoError(t, all.Wait())
	assert.Equal(t, "* main", f.sh(`git branch`))
	assert.Equal(t, "1", f.sh(`git worktree list | wc -l`))
}
