package workspace

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// furnished makes a whole worktree from a base.
func (f fixture) furnished(base string) (*Workspace, []string) {
	f.Helper()
	w, err := f.PlanWorktree(f.Context(), Plan{ID: "one", Dir: f.dir, Base: base})
	require.NoError(f, err)
	_, err = f.AddWorktree(f.Context(), w, f.dir)
	require.NoError(f, err)
	notes, err := f.Furnish(f.Context(), w, f.dir, f.dir)
	require.NoError(f, err)
	return w, notes
}

const untracked = `git ls-files --others | tr '\n' ' '`

func TestIncludedFilesAreCopiedIfGitIgnoresThem(t *testing.T) {
	f := setUp(t, committed+`mkdir app certs mixed; touch app/main; printf '.env\n*.pem\n*.log\nmodules/\n-n $(x)\n' >.gitignore; git add .; git commit -qm ignore
		mkdir -p modules/bin; echo tool >modules/tool; ln -s ../tool modules/bin/tool
		echo secret >.env; chmod 600 .env; touch app/.env certs/a.pem mixed/.env mixed/notes debug.log draft './-n $(x)'
		printf '\357\273\277.env\r\n# keys\r\n*.pem\r\nmodules/\r\ndraft\r\n-n*' >.worktreeinclude`)
	w, notes := f.furnished("")
	assert.Equal(t, "-n $(x) .env app/.env certs/a.pem mixed/.env modules/bin/tool modules/tool", f.shIn(w.Path, untracked))
	assert.Equal(t, "secret\ntool\n../tool\n-rw-------", f.shIn(w.Path, `cat .env modules/bin/tool; readlink modules/bin/tool; ls -l .env | cut -c-10`))
	assert.Empty(t, f.shIn(w.Path, `git status --porcelain`))
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "names them: draft.")
}

func TestAnIncludeFileThatGitWouldMisreadIsRefused(t *testing.T) {
	f := setUpPlain(t, committed)
	for _, saved := range []string{`\377\376.\0e\0n\0v\0`, `# keys\r.env\r`} {
		f.sh(`printf '` + saved + `' >.worktreeinclude`)
		f.refused(second(include(t.Context(), f.host, f.dir, t.TempDir())), "invalid_value", "UTF-8")
	}
}

func TestATrackedFileStaysThoughItIsIncluded(t *testing.T) {
	f := setUp(t, committed+`printf '.env\nlocal/\n' | tee .gitignore >.worktreeinclude; git add .; git commit -qm ignore
		git checkout -qb old; mkdir local; echo tracked | tee .env >local/kept; git add -f .; git commit -qm track; git checkout -q main
		mkdir local; echo private | tee .env local/kept >local/new`)
	w, _ := f.furnished("old")
	assert.Equal(t, "tracked\ntracked\nprivate", f.shIn(w.Path, `cat .env local/kept local/new`))
}

func TestAnIncludedPathNeverLeadsOutside(t *testing.T) {
	f := setUp(t, committed+`mkdir ../outside; echo secret >../outside/key; outside=$(cd ../outside; pwd); echo '*' >.git/info/exclude
		git checkout -qb links; ln -s "$outside" config; ln -s "$outside/new" dangling; git add -f .; git commit -qm links; git checkout -q main
		mkdir config; echo mine | tee config/settings >dangling; ln -s "$outside/key" key; ln -s ../outside folder
		printf '../outside/key\n%s/key\nkey\nfolder\nfolder/key\nconfig/\ndangling\n' "$outside" >.worktreeinclude`)
	w, notes := f.furnished("links")
	assert.Empty(t, f.shIn(w.Path, untracked))
	assert.Equal(t, "key", f.sh(`ls ../outside`))
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "folder, key, dangling, config/settings.")
}

// withSubmodules has lib, with lib/inner in it, and unused, which is not checked out. Their origins are gone.
const withSubmodules = committed + `add='git -c protocol.file.allow=always submodule -q'
	for name in inner lib; do git init -qb main ../$name; (cd ../$name; echo $name >file; git add .; git commit -qm first); done
	(cd ../lib; $add add ../inner inner; git commit -qm inner)
	$add add ../lib 'my lib'; $add add "$PWD/../inner" unused; $add update --init --recursive; git commit -qm submodules; git submodule -q deinit unused
	mv ../lib ../lib.gone; `

func TestSubmodulesAreFilledAndTheirCommitsOutliveTheWorktree(t *testing.T) {
	f := setUp(t, withSubmodules)
	w, notes := f.furnished("")
	assert.Equal(t, "lib\ninner", f.shIn(w.Path, `cat 'my lib/file' 'my lib/inner/file'; git status --porcelain`))
	const origin = `git -C 'my lib' remote get-url origin`
	assert.Equal(t, f.sh(origin), f.shIn(w.Path, origin))
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "the submodules unused.")

	commit := f.shIn(w.Path, `cd 'my lib'; echo more >>file; git commit -qam more; git rev-parse HEAD; cd ..; git commit -qam pointer`)
	f.sh(`git merge -q belay/one`)
	losses, err := f.Losses(t.Context(), w)
	require.NoError(t, err)
	assert.Empty(t, losses.Unsaved())
	require.NoError(t, f.Release(t.Context(), w, false))
	assert.NoDirExists(t, w.Path)
	assert.Equal(t, commit, f.sh(`git -C 'my lib' gc -q --prune=now; git submodule -q update --no-fetch; git -C 'my lib' rev-parse HEAD`))
	assert.Empty(t, f.sh(`git -C 'my lib/inner' for-each-ref refs/belay`), "one that had no commits of its own gets no ref")
}

func TestCommitsInASubmoduleThatCannotKeepThemAreUnsaved(t *testing.T) {
	f := setUp(t, withSubmodules)
	w, _ := f.furnished("")
	f.shIn(w.Path, `git -c protocol.file.allow=always submodule -q update --init unused; git -C unused commit -q --allow-empty -m only; git commit -qam pointer`)
	f.sh(`git merge -q belay/one`)
	losses, err := f.Losses(t.Context(), w)
	require.NoError(t, err)
	assert.Equal(t, "1 unpushed submodule commit", losses.Unsaved())
}

// Like git-crypt's, the filter fails without a key in the git directory of the worktree that it runs in.
func TestAnUnlockedGitCryptStaysUnlocked(t *testing.T) {
	f := setUp(t, committed+`mkdir -p .git/git-crypt/keys; touch .git/git-crypt/keys/default
		for way in clean smudge; do git config filter.git-crypt.$way 'test -f "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m'; done
		git config filter.git-crypt.required true; echo 'secret filter=git-crypt' >.gitattributes; echo plain >secret; git add .; git commit -qm secret`)
	w, _ := f.furnished("")
	assert.Equal(t, "plain\ncynva", f.shIn(w.Path, `cat secret; git cat-file blob HEAD:secret; touch secret; git status --porcelain`))
	require.NoError(t, f.Release(t.Context(), w, false))
	assert.FileExists(t, filepath.Join(f.dir, ".git/git-crypt/keys/default"))
}
