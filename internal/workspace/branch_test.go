package workspace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fault"
)

func TestWorktreeIsCutFromItsBase(t *testing.T) {
	f := setUp(t, committed+`git branch both; git tag v1; git update-ref refs/remotes/origin/dev HEAD
		git commit -q --allow-empty -m second; git tag both`)
	first, second := f.sh(`git rev-parse main~`), f.sh(`git rev-parse main`)
	for name, want := range map[string][2]string{
		"":           {"refs/heads/main", second},
		"HEAD":       {"refs/heads/main", second},
		"both":       {"refs/heads/both", first},
		"origin/dev": {"refs/remotes/origin/dev", first},
		"v1":         {first, first},
		"main~1":     {first, first},
		first[:10]:   {first, first},
	} {
		w, err := f.PlanWorktree(t.Context(), Plan{ID: "one", Dir: f.dir, Base: name})
		require.NoError(t, err, name)
		assert.Equal(t, want, [2]string{w.Base, w.Origin.Commit}, name)
	}

	f.sh(`git checkout -q --detach`)
	w, _ := f.worktree("one", f.dir)
	assert.Equal(t, second, w.Base)
}

func TestBadBaseOrBranchIsRefused(t *testing.T) {
	f := setUp(t, committed+`git branch fix/typo`)
	for _, plan := range []Plan{
		{Base: "nowhere"}, {Base: "--all"}, {Base: "main:a"}, {Base: "main..main"}, {Base: "^main"}, {Base: "a\x00"},
		{Branch: "-D"}, {Branch: "a b"}, {Branch: "a..b"}, {Branch: "HEAD"}, {Branch: "@{-1}"}, {Branch: "x.lock"}, {Branch: "a\x00"},
	} {
		plan.Dir = f.dir
		_, err := f.PlanWorktree(t.Context(), plan)
		assert.True(t, fault.Is(err, fault.Invalid), "%+v: %v", plan, err)
	}
	for _, branch := range []string{"main", "fix", "fix/typo", "main/more"} {
		_, err := f.PlanWorktree(t.Context(), Plan{Dir: f.dir, Branch: branch})
		assert.True(t, IsBranchTaken(err), "%s: %v", branch, err)
	}
}

func TestABranchsNameIsJudgedAsGitWould(t *testing.T) {
	f := setUp(t, committed)
	for _, name := range []string{
		"a", "a/b", "/a", "a/", "a//b", ".a", "a/.b", "a.", "a./b", "a.b", "a..b", "a.lock", "a.lock/b", "a.locks", "alock", "a@b", "a@{b", "a/@", "{a}",
		"a b", "a\tb", "a\nb", "a\x7f", "a~", "a^", "a:", "a?", "a*", "a[", "a]", `a\b`, "a-", "größe", "\xff", "HEADS", "a/refs/b",
	} {
		out, err := git{host: f.host, dir: f.dir}.try(t.Context(), "check-ref-format", headsPrefix+name)
		require.NoError(t, err)
		assert.Equal(t, out.Code == 0, checkBranchName(name) == nil, "%q", name)
	}
}

func TestBranchMadeMeanwhileIsNotReset(t *testing.T) {
	f := setUp(t, committed+`git commit -q --allow-empty -m second`)
	w, err := f.PlanWorktree(t.Context(), Plan{ID: "one", Dir: f.dir, Branch: "$(topic)"})
	require.NoError(t, err)
	f.sh(`git branch '$(topic)' main~`)
	_, err = f.AddWorktree(t.Context(), w, f.dir)
	assert.True(t, IsBranchTaken(err), err)
	assert.Equal(t, f.sh(`git rev-parse main~`), f.sh(`git rev-parse '$(topic)'`))
}

func TestABranchIsNamedFromAHint(t *testing.T) {
	f := setUp(t, committed+`git branch belay/taken; git branch belay/taken-2/below; git update-ref refs/remotes/origin/belay/taken-3 HEAD`)
	for hint, want := range map[string]string{
		"Please fix the login bug.\nIt is in auth.go": "belay/fix-login-bug",
		"--force $(rm) ../x.lock":                     "belay/force-rm-x-lock",
		"Größe ändern":                                "belay/größe-ändern",
		strings.Repeat("語", 100):                      "belay/" + strings.Repeat("語", 13),
		"Taken":                                       "belay/taken-4",
		"?!":                                          "belay/one",
	} {
		w, err := f.PlanWorktree(t.Context(), Plan{ID: "one", Dir: f.dir, BranchHint: hint})
		require.NoError(t, err)
		assert.Equal(t, want, w.Branch)
	}
}
