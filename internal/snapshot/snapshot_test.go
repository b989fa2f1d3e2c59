package snapshot

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testkit"
)

func TestATurnIsUndoneExactlyAndSoIsItsUndoing(t *testing.T) {
	for name, c := range map[string]struct{ before, turn, later string }{
		"edits, new files and deletions":     {`echo u > untracked`, `echo x >> a.txt; rm -r dir untracked; mkdir -p new/deep; echo n > new/deep/n`, ``},
		"modes":                              {`echo s > secret; chmod 600 secret; echo r > run; chmod 750 run`, `chmod +x a.txt; rm secret; chmod 644 run`, ``},
		"a private file that is committed":   {`chmod 600 a.txt; echo r > run; echo s > secret; chmod 750 run; chmod 600 secret; git add .; git commit -qm more`, `echo x >> a.txt; rm run secret`, ``},
		"links":                              {`ln -s a.txt link; ln -s nowhere broken`, `rm link broken a.txt; echo f > link; ln -s dir/b.txt a.txt`, ``},
		"files and directories trade places": {``, `rm -r dir a.txt; echo f > dir; mkdir a.txt; echo g > a.txt/g`, ``},
		"odd names":                          {`echo 1 > '*'; echo 2 > ':(top)x'; git add .; git commit -qm odd`, `rm ./'*' ./:*; echo 3 > "$(printf 'é "\n-')"`, ``},
		"staged work that git then prunes":   {`echo staged >> a.txt; git add .`, `echo x > a.txt; git add .`, `forget`},
		"commits that git then prunes":       {``, `echo x > a.txt; git rm -qr dir; git commit -qam turn`, `git commit -q --amend -m other; git checkout -q --orphan new; git commit -qm new; git branch -qD main; forget`},
		"the first commit":                   {`rm -rf .git; git init -q --template=`, `echo x > a.txt; git add .; git commit -qm first`, ``},
		"a stash":                            {`echo mine >> a.txt; echo u > untracked`, `git stash -qu`, ``},
		"a merge in conflict":                {`git checkout -qb side; echo s > a.txt; git commit -qam s; git checkout -q main; echo m > a.txt; git commit -qam m`, `git merge side || true`, ``},
		"the same size and time":             {`touch -t 200101010000 a.txt ../time; git update-index -q --refresh; echo 1 > u; touch -r ../time u`, `edit s/1/x/ a.txt; cp a.txt ../a; touch -r ../time ../a; mv ../a a.txt; echo 2 > u; touch -r ../time u`, ``},
		"line endings that git converts":     {`echo '* text=auto' > .gitattributes; printf 'a\r\nb\r\n' > dos; git add .; git commit -qm dos`, `echo x > dos; printf 'n\r\n' > new; git add new; git commit -qm new`, ``},
		"autocrlf":                           {`git config core.autocrlf input; printf 'a\r\n' > dos; git add .; git commit -qm dos; printf 'u\r\n' > u`, `rm dos u`, ``},
		"a filter":                           {`git config filter.f.clean 'head -c1'; echo 'f filter=f' > .gitattributes; echo whole > f; git add .; git commit -qm f`, `echo other > f`, ``},
		"files that git is told to overlook": {`git update-index --assume-unchanged a.txt; git update-index --skip-worktree dir/b.txt; echo mine >> a.txt`, `echo x > a.txt; echo y > dir/b.txt`, ``},
		"a tracked file that is ignored":     {`echo dir > .gitignore; echo o > dir/o`, `rm dir/b.txt`, ``},
		"an ignored file comes into sight":   {`printf '.env\nbuild/\n' > .gitignore; echo key > .env; mkdir build; echo o > build/o`, `echo > .gitignore`, ``},
		"a file goes out of sight":           {`echo u > notes`, `printf 'notes\na.txt\n' > .gitignore; git rm -q --cached a.txt; git commit -qm ignore`, ``},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.sh(c.before)
			before := p.files()
			turn := p.turn(c.turn)
			p.sh(c.later)
			after, repository := p.files(), stateOf(t, p.Top+"/.git")
			require.NotEqual(t, before, after)

			plan := p.undo(turn.Change)
			assert.Equal(t, before, p.files())
			p.undo(plan.Change)
			assert.Equal(t, after, p.files())
			p.turn(``)
			assert.Equal(t, repository, stateOf(t, p.Top+"/.git"), "no ref, index or object of the repository is touched")
		})
	}
}

func stateOf(t *testing.T, dir string) (state []string) {
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		state = append(state, fmt.Sprint(path, info.Size(), info.ModTime()))
		return err
	}))
	return state
}

func TestNamesNeedNotBeText(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other file systems refuse such names")
	}
	p := newProject(t)
	plan := p.undo(p.turn(`echo x > "$(printf 'caf\351')"`).Change)
	assert.Equal(t, []File{{"caf\xe9", "deleted"}}, plan.Files)
	assert.Len(t, p.files(), 2)
}

func TestEditsBetweenTurnsAreKeptOrRefusedByName(t *testing.T) {
	p := newProject(t)
	first := p.turn(`edit s/1/one/ a.txt; echo new > new`)
	p.sh(`edit s/5/mine/ a.txt; echo note > note; git commit -qam pulled`)
	second := p.turn(`edit s/9/nine/ a.txt; git mv dir/b.txt c.txt`)
	assert.Equal(t, []int{2, 1, 1}, []int{second.Files, second.Additions, second.Deletions}, "only its own work, with a rename as one file")

	p.sh(`edit s/nine/theirs/ a.txt; echo more >> new; echo in the way > dir/b.txt`)
	untouched := p.files()
	plan := p.plan(first.Change, second.Change)
	assert.Equal(t, []Path{"a.txt", "dir/b.txt", "new"}, plan.Conflicts)
	assert.Empty(t, plan.Change)
	assert.Equal(t, untouched, p.files())

	p.sh(`edit s/theirs/nine/ a.txt; rm new dir/b.txt`)
	plan = p.undo(first.Change, second.Change)
	assert.Equal(t, []File{{"a.txt", "modified"}, {"c.txt", "deleted"}, {"dir/b.txt", "added"}}, plan.Files)
	assert.Equal(t, map[string]string{"a.txt": "1\n2\n3\n4\nmine\n6\n7\n8\n9\n", "dir/b.txt": "b\n", "note": "note\n"}, p.files())
}

func TestAnEditAfterThePlanStopsIt(t *testing.T) {
	p := newProject(t)
	plan := p.plan(p.turn(`echo x > a.txt; echo y > z`).Change)
	p.sh(`echo mine > z`)
	untouched := p.files()
	err := p.Apply(t.Context(), plan.Change)
	assert.True(t, IsConflict(err))
	assert.ErrorContains(t, err, ": z")
	assert.Equal(t, untouched, p.files())
}

func TestWhatASnapshotLeftOutIsNeverTouched(t *testing.T) {
	p := newProject(t)
	p.sh(`echo '*.log' > .gitignore; dd if=/dev/zero of=was-large bs=1 count=0 seek=9000000`)
	turn := p.turn(`echo l > x.log; cp was-large large; cp large a.txt; echo small > was-large
		mkdir made; echo l > made/y.log; echo m > made/m; git init -q --template= nested; echo n > nested/n`)
	want := p.files()
	delete(want, "made/m")
	plan := p.undo(turn.Change)
	assert.Equal(t, []Path{"a.txt", "large", "was-large"}, plan.LeftOut)
	assert.Equal(t, 4, turn.Files)
	assert.True(t, assert.ObjectsAreEqual(want, p.files()))

	turn = p.turn(`rm dir/b.txt`)
	p.sh(`mkdir dir/b.txt; echo l > dir/b.txt/z.log`)
	assert.Equal(t, []Path{"dir/b.txt"}, p.plan(turn.Change).Conflicts)
}

func TestARestoreFollowsNoLink(t *testing.T) {
	p := newProject(t)
	p.sh(`echo theirs > ../outside/b.txt`)
	before, outside := p.files(), testkit.Files(t, filepath.Join(p.Top, "../outside"))
	p.undo(p.turn(`rm -r dir a.txt; ln -s ../outside dir; ln ../outside/b.txt a.txt`).Change)
	assert.Equal(t, before, p.files())

	turn := p.turn(`rm dir/b.txt; echo theirs > dir/made`)
	p.sh(`rm -r dir; ln -s ../outside dir; cp ../outside/b.txt ../outside/made`)
	outside["made"] = outside["b.txt"]
	assert.Equal(t, Plan{Conflicts: []Path{"dir/b.txt"}, Files: []File{{"dir/b.txt", "added"}}}, p.plan(turn.Change))
	assert.Equal(t, outside, testkit.Files(t, filepath.Join(p.Top, "../outside")))
}

func TestTheSessionsOwnDirectoryStays(t *testing.T) {
	p := newProject(t)
	p.sh(`mkdir here`)
	p.Cwd = p.Top + "/here"
	p.undo(p.turn(`echo x > here/x`).Change)
	assert.DirExists(t, p.Cwd)
}

func TestARollBackMendsARestoreThatWasCutAtAnyFile(t *testing.T) {
	p := newProject(t)
	p.sh(`mkdir -p gone/deep; echo g > gone/deep/g; ln -s a.txt link`)
	plan := p.plan(p.turn(`rm -r gone link dir a.txt; echo f > dir; mkdir a.txt; echo x > a.txt/x; echo z > z`).Change)
	before := p.files()
	store, err := openObjects(p.Dir)
	require.NoError(t, err)
	store.close() // only its lock
	tree, err := openTree(store, p.Top, "")
	require.NoError(t, err)
	changes, err := load[change](store, plan.Change)
	require.NoError(t, err)
	var removals, writes []edit
	for _, e := range changes[0].Edits {
		if e.To.exists() {
			writes = append(writes, e)
		} else {
			removals = append(removals, e)
		}
	}
	steps := slices.Concat(removals, writes)

	for done := range len(steps) + 1 {
		require.NoError(t, tree.make(steps[:done]))
		if done >= len(removals) && done < len(steps) {
			testkit.WriteFile(t, filepath.Join(p.Top, string(draftOf(steps[done].Path))), "half")
		}
		require.NoError(t, p.RollBack(t.Context(), plan.Change))
		require.Equal(t, before, p.files(), "after %d of %d", done, len(steps))
	}
}

func TestAWorktreeGetsTheFilesOfASnapshot(t *testing.T) {
	p := newProject(t)
	turn := p.turn(`echo c > committed; git add .; git commit -qm turn; rm -r dir; echo u > untracked; chmod +x a.txt`)
	want := p.files()
	p.sh(`echo later > later; git add .; git commit -qm later; git worktree add -q ../fork`)
	p.Top = filepath.Join(p.Top, "../fork")
	require.NoError(t, p.CheckOut(t.Context(), turn.ID))
	assert.Equal(t, want, p.files())
}

func TestPastItsLimitAStoreDropsTheOldest(t *testing.T) {
	p := newProject(t)
	var turns []Compared
	var contents []string
	for range 6 {
		noise := make([]byte, 100<<10)
		_, _ = rand.Read(noise)
		require.NoError(t, os.WriteFile(p.Top+"/../noise", noise, 0o644))
		turns, contents = append(turns, p.turn(`cp ../noise noise`)), append(contents, string(noise))
	}
	dropped, err := p.Tidy(t.Context(), 1<<20)
	require.NoError(t, err)
	assert.Empty(t, dropped)

	const limit = 500 << 10
	dropped, err = p.Tidy(t.Context(), limit)
	require.NoError(t, err)
	assert.Contains(t, dropped, turns[3].Change)
	assert.NotContains(t, dropped, turns[4].Change)
	_, size := (&objects{git: git{dir: p.Dir}}).find("objects/*/*")
	assert.Less(t, size, int64(limit))

	_, err = p.PlanUndo(t.Context(), turns[3].Change)
	assert.Equal(t, CodeGone, err.(*fault.Error).Code) //nolint:errorlint // it is not wrapped
	p.undo(turns[4].Change, turns[5].Change)
	assert.True(t, p.files()["noise"] == contents[3])
}

func TestPacksStayFewAndLoseNothing(t *testing.T) {
	p := newProject(t)
	before := p.files()
	testkit.WriteFile(t, p.Dir+"/objects/pack/pack-without-index.pack", "cut by a crash")
	var changes []ID
	for range 16 {
		changes = append(changes, p.turn(`head -c 20000 /dev/urandom > noise`).Change)
		_, used := (&objects{git: git{dir: p.Dir}}).find("objects/*/*")
		dropped, err := p.Tidy(t.Context(), used-1) // which a pack fits in
		require.NoError(t, err)
		require.Empty(t, dropped)
	}
	packs, _ := filepath.Glob(p.Dir + "/objects/pack/*.pack")
	assert.LessOrEqual(t, len(packs), 4)
	assert.NotContains(t, fmt.Sprint(packs), "without-index")
	for _, change := range slices.Backward(changes) {
		p.undo(change)
	}
	assert.Equal(t, before, p.files())
}

func TestTooMuchIsRefusedWithItsCause(t *testing.T) {
	p := newProject(t)
	p.sh(`for n in $(seq 34); do dd if=/dev/zero of=sparse$n bs=1 count=0 seek=8000000; done`)
	_, err := p.Take(t.Context())
	assert.ErrorContains(t, err, "more than 256 MiB")
	copied, _ := filepath.Glob(p.Dir + "/objects/*/*")
	assert.Empty(t, copied, "no time is spent on it")
}

func TestAStoreThatGrowsOnlyBetweenTurnsAsksToBeTidied(t *testing.T) {
	p := newProject(t)
	p.sh(`head -c 3000000 /dev/urandom > noise`)
	assert.True(t, p.turn(``).Untidy)
}

func TestWhatTheTurnsChangedAndPutBackIsNoOverlap(t *testing.T) {
	p := newProject(t)
	first, second := p.turn(`edit s/1/one/ a.txt; edit s/9/nine/ a.txt; echo x > tmp`), p.turn(`edit s/one/1/ a.txt; rm tmp`)
	p.sh(`edit s/1/mine/ a.txt; echo mine > tmp`)
	p.undo(first.Change, second.Change)
	assert.Equal(t, "mine\n2\n3\n4\n5\n6\n7\n8\n9\n", p.files()["a.txt"])
	assert.Equal(t, "mine\n", p.files()["tmp"])
}

func TestAPrivateFileStaysSoThroughSeveralTurns(t *testing.T) {
	p := newProject(t)
	p.sh(`seq 9 > edited; seq 9 > linked; chmod 600 a.txt edited linked; git add .; git commit -qm private`)
	first := p.turn(`echo x >> a.txt; echo x >> edited; ln -sf a.txt linked`)
	p.sh(`edit s/1/mine/ edited`)
	p.undo(first.Change, p.turn(`rm a.txt edited`).Change)
	assert.Equal(t, "a.txt\nedited\nlinked\n", p.sh(`find a.txt edited linked -perm 600`))
}

func TestARollBackEndsEvenIfTheStoreIsLost(t *testing.T) {
	p := newProject(t)
	plan := p.plan(p.turn(`echo x > a.txt`).Change)
	require.NoError(t, os.RemoveAll(p.Dir))
	assert.NoError(t, p.RollBack(t.Context(), plan.Change))
}
