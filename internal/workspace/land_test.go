package workspace

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSquashLeavesThePersonsWorkAndLetsTheBranchGoOn(t *testing.T) {
	f := setUpPlain(t, committed)
	k := f.task(`echo one >>a; git commit -qam First; echo new >new`)
	f.sh(`echo moved >>d; git commit -qam moved; echo staged >>b; git add b; echo edited >>b; echo edited >>c; echo note >note`)
	f.hook("commit-msg", `echo 'Passed: yes' >>"$1"`)
	assert.Equal(t, GitStatus{
		Branch: "belay/one", Base: "main", Ahead: 1, Behind: 1, Dirty: true, Conflicts: []string{}, WouldConflict: []string{}, Files: 2, Additions: 2,
		NoRemote: true,
	}, k.status())

	const message = "--amend $(touch x) `y`\n\n#1 {{belay-files}}"
	commit := k.mustMerge(true, message)
	assert.Equal(t, commit, f.sh(`git rev-parse main`))
	assert.Equal(t, message+"\nPassed: yes", f.sh(`git log -1 --format=%B`))
	assert.Equal(t, "3", f.sh(`git rev-list --count main`))
	assert.Equal(t, "MM b\n M c\n?? note", f.sh(`git status --porcelain`))
	assert.Equal(t, "one\nnew\nedited", f.sh(`tail -qn1 a new b`))
	assert.Empty(t, f.sh(traces))
	assert.Equal(t, GitStatus{Branch: "belay/one", Base: "main", Merged: true, Conflicts: []string{}, WouldConflict: []string{}}, k.status())
	assert.Empty(t, k.unsaved())
	f.refused(second(k.merge(true, "")), "nothing_to_merge")

	k.do(`echo newer >new; git commit -qam Second`)
	assert.Equal(t, []string{"modified new +1 -1"}, k.againstBase())
	assert.Equal(t, "1 unmerged commit", k.unsaved())
	k.mustMerge(true, "")
	assert.Equal(t, "Second Passed: yes Passed: yes", f.sh(`git log -1 --format=%s`), "one commit keeps its message")

	f.sh(`git reset -q --keep HEAD~2`)
	assert.NotEmpty(t, k.unsaved(), "a merge that the person has taken back saves nothing")
}

func TestMergeIsRefusedByNameAndMovesOnlyTheRefOfAnotherBranch(t *testing.T) {
	f := setUpPlain(t, committed+`echo .env >.git/info/exclude`)
	k := f.task(`echo one >>a; echo new >new; echo theirs >.env; git add -f .env`)
	before := f.sh(`sed -i.old 1d a; rm a.old; echo mine >new; echo secret >.env; git rev-parse main`)
	f.refused(second(k.merge(true, "")), "conflict", ".env, a, new")
	assert.Equal(t, before+"\nmine\nsecret", f.sh(`git rev-parse main; cat new .env`))

	f.sh(`git checkout -q a; rm new .env; touch .git/index.lock`)
	f.refused(second(k.merge(true, "")), "merge_refused", "index.lock")
	f.sh(`rm .git/index.lock; git checkout -qb other; echo other >b; git commit -qam other; git checkout -q main; echo main >b; git commit -qam main
		git rebase other >/dev/null 2>&1 || true`)
	f.refused(second(k.merge(true, "")), "base_busy", "rebase")

	f.sh(`git rebase --abort; git checkout -q other; echo edited >>a`)
	commit := k.mustMerge(false, "")
	assert.Equal(t, commit+"\nother\n M a", f.sh(`git rev-parse main; git branch --show-current; git status --porcelain`))
	assert.Equal(t, "Merge branch 'belay/one'\nThe task", f.sh(`git log -1 --format=%s main; git log -1 --format=%s main^2`))
	assert.True(t, k.status().Merged)
	assert.Empty(t, f.sh(traces))
}

func TestConflictIsAStateThatCanBeAbortedOrResolved(t *testing.T) {
	f := setUpPlain(t, committed+`printf '\0' >image; git add .; git commit -qm image`)
	k := f.task(`echo ours >a; echo ours >>c; printf '\0ours' >image`)
	before := f.sh(`echo theirs >a; echo more >>b; git rm -q c; printf '\0theirs' >image; git commit -qam moved; git rev-parse main`)
	all := []string{"a", "c", "image"}
	f.refused(second(k.merge(true, "")), "conflict", "a, c, image")
	assert.Equal(t, before, f.sh(`git rev-parse main; git status --porcelain; `+traces))
	assert.Equal(t, all, k.status().WouldConflict)

	require.NoError(t, k.Update(t.Context(), "Work"))
	k.do(`echo edited >>b`)
	require.NoError(t, k.Abort(t.Context()))
	assert.Equal(t, "ours", k.do(`git status --porcelain; cat a`))
	f.refused(k.Abort(t.Context()), "nothing_to_abort")

	require.NoError(t, k.Update(t.Context(), "Work"))
	status := k.status()
	assert.Equal(t, all, status.Conflicts)
	assert.Equal(t, "merge", status.Operation)
	f.refused(second(k.Commit(t.Context(), "Markers", all)), "conflict", "in a:")

	k.do(`echo both >a; rm c`) // as an agent that cannot write to the index
	f.refused(second(k.merge(true, "")), "conflict", "in image:")
	assert.Equal(t, []string{"modified a +1 -1", "modified image +0 -0"}, k.againstBase())
	require.NoError(t, second(k.Commit(t.Context(), "Resolve", []string{"image"})))
	k.mustMerge(true, "")
	assert.Equal(t, "both", f.sh(`cat a; git status --porcelain`))
}

func TestRebaseThatStopsIsAConflictAndAfterwardsTheDiffIsItsOwn(t *testing.T) {
	f := setUpPlain(t, committed)
	k := f.task(`echo ours >a; git commit -qam ours`)
	f.sh(`echo theirs >a; echo more >>b; git commit -qam moved`)
	k.do(`git rebase main >/dev/null 2>&1 || true`)
	status := k.status()
	assert.Equal(t, []string{"rebase", "belay/one", "a"}, append([]string{status.Operation, status.Branch}, status.Conflicts...))
	diff, err := k.Diff(t.Context(), AgainstStart)
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false}, []bool{diff.Files[0].Conflict, diff.Files[1].Conflict})
	f.refused(second(k.merge(true, "")), "conflict", "rebase")

	k.do(`echo both >a; git add a; GIT_EDITOR=true git rebase --continue`)
	assert.Equal(t, []string{"modified a +1 -1"}, k.againstBase())
}

func TestMergedMeansThatItDidWorkWhichTheBaseHas(t *testing.T) {
	f := setUpPlain(t, committed)
	k := f.task(`true`)
	k.w.Base = "" // as for a worktree of the first release
	f.sh(`echo more >>b; git commit -qam moved`)
	require.NoError(t, k.Update(t.Context(), "Work"))
	assert.Equal(t, GitStatus{Branch: "belay/one", Base: "main", Conflicts: []string{}, WouldConflict: []string{}}, k.status())

	k.do(`echo 1 >>a; git commit -qam one; echo 2 >>a; git commit -qam two`)
	f.sh(`git merge -q --squash belay/one; git commit -qm squashed; echo later >>c; git commit -qam later`)
	assert.True(t, k.status().Merged, "by a squash made elsewhere")
	assert.Empty(t, k.againstBase())
	assert.Empty(t, k.unsaved())
}

func TestHookThatRefusesOrIsCancelledLeavesTheStaging(t *testing.T) {
	f := setUp(t, committed)
	k := f.task(`echo staged >>a; git add a; echo edited >>a; echo staged >>b; git add b; git rm -q c; mkdir dir; echo new >'dir/*'`)
	const state = `git rev-parse HEAD main; git status --porcelain; git diff --cached`
	before := k.do(state)

	f.hook("pre-commit", `echo 'lint: 3 problems'; exit 1`)
	f.refused(second(k.Commit(t.Context(), "Work", nil)), "commit_refused", "lint: 3 problems")
	f.refused(second(k.merge(true, "")), "commit_refused", "nothing was merged", "lint: 3 problems")

	f.hook("pre-commit", `echo still testing; exec sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- second(k.Commit(ctx, "Work", nil)) }()
	assert.Eventually(t, func() bool { return strings.Contains(k.Output(t.Context()), "still testing") }, time.Minute, 10*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	assert.Equal(t, before, k.do(state))
	assert.Empty(t, f.sh(traces))

	f.hook("pre-commit", `[ "$(git config maintenance.auto)" = false ]`)
	f.refused(second(k.Commit(t.Context(), "Work", []string{"d"})), "invalid_value")
	require.NoError(t, second(k.Commit(t.Context(), "Some", []string{"a", "c", "dir"})))
	assert.Equal(t, "a\nc\ndir/*\nM  b", k.do(`git show --name-only --format=; git status --porcelain`))

	f.sh(`echo more >>d; git commit -qnam moved`)
	f.hook("pre-merge-commit", `echo not today; exit 1`)
	f.refused(k.Update(t.Context(), "Work"), "merge_refused", "not today")
	f.refused(second(k.merge(false, "")), "commit_refused", "not today")
	assert.Empty(t, k.do(`git status --porcelain`)+f.sh(traces))
}

func TestCommitInThePersonsCheckoutLeavesTheirChanges(t *testing.T) {
	f := setUpPlain(t, committed+`echo mine >>a; echo mine >>b; git add b; echo mine >note`)
	k := f.taskIn(&Workspace{Path: f.dir, Origin: *f.begin()}, `echo work >>c; echo work >new`)
	require.NoError(t, second(k.Commit(t.Context(), "Work", nil)))
	assert.Equal(t, "c\nnew\n M a\nM  b\n?? note", f.sh(`git show --name-only --format=; git status --porcelain`))
	f.refused(second(k.Commit(t.Context(), "Work", nil)), "nothing_to_commit")
	f.sh(`echo work >>a`)
	f.refused(second(k.Commit(t.Context(), "Work", nil)), "local_changes", "a had")
	f.refused(second(k.merge(true, "")), "no_base")
}

func TestPushGoesUnderItsOwnNameAndIsNeverForced(t *testing.T) {
	f := setUpPlain(t, committed+`git init -q --bare ../remote`)
	k := f.task(`echo work >>a; git commit -qam work`)
	f.refused(second(k.Push(t.Context())), "no_remote", "git remote add")

	dev := f.sh(`git remote add origin "$PWD/../remote"; git push -q origin main:dev
		git branch -qu origin/dev belay/one; git config push.default upstream
		printf '#!/bin/sh\necho See https://forge.test/security\necho "  https://forge.test/pull/new/one"\n' >../remote/hooks/post-receive
		chmod +x ../remote/hooks/post-receive; git rev-parse main`)
	k.w.Base = "refs/remotes/origin/dev"
	pushed, err := k.Push(t.Context())
	require.NoError(t, err)
	assert.Equal(t, Pushed{Remote: "origin", Branch: "belay/one", URL: "https://forge.test/pull/new/one"}, pushed)
	const onRemote = `git -C ../remote rev-parse dev belay/one`
	after := dev + "\n" + k.do(`git rev-parse HEAD`)
	assert.Equal(t, after, f.sh(onRemote))

	k.do(`git commit -q --amend -m reworded`)
	f.refused(second(k.Push(t.Context())), "push_rejected", "git pull origin belay/one")
	assert.Equal(t, after, f.sh(onRemote))
	f.refused(second(k.merge(true, "")), "remote_base", "pull request")

	f.sh(`echo upstream >>b; git commit -qam upstream; git push -q ../remote main:dev`)
	require.NoError(t, k.Update(t.Context(), "Work"))
	assert.Equal(t, "upstream", k.do(`tail -n1 b`), "an update fetches")

	k.w.Base = dev
	f.refused(second(k.merge(true, "")), "detached_base", "push")
}

func TestPushThatWouldAskForAPasswordFails(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(remote.Close)
	f := setUp(t, committed+`git config remote.origin.proxy ''; git config remote.origin.url `+remote.URL)
	f.refused(second(f.task(`true`).Push(t.Context())), "push_failed", "credential helper")
}

func TestWorkInASubmoduleIsShownAndLanded(t *testing.T) {
	f := setUpPlain(t, `mkdir ../lib; (cd ../lib; `+committed+`); `+committed+`git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib`)
	w, _ := f.worktree("one", f.dir)
	require.NoError(t, second(cloneSubmodules(t.Context(), f.host, f.dir, w.Path)))
	k := f.taskIn(w, `echo edited >>lib/a; echo new >lib/new`)
	assert.Equal(t, []string{"modified lib/a +1 -0", "added lib/new +1 -0"}, k.againstBase())
	diff, err := k.Diff(t.Context(), AgainstBase, "lib/new")
	require.NoError(t, err)
	require.Len(t, diff.Files, 1)
	assert.Equal(t, "lib", diff.Files[0].Submodule)
	assert.Contains(t, diff.Files[0].Patch, "+++ b/lib/new\n")
	old, err := k.Lines(t.Context(), AgainstBase, Old, "lib/a")
	require.NoError(t, err)
	assert.Len(t, old, 20)
	f.refused(second(k.merge(true, "")), "dirty_submodule", "lib")

	k.do(`cd lib; git add .; git commit -qm work`)
	assert.Equal(t, []string{"modified lib +1 -1", "modified lib/a +1 -0", "added lib/new +1 -0"}, k.againstBase())
	k.mustMerge(true, "")
	f.sh(`git submodule -q update --no-fetch; cd lib; echo later >>new; git commit -qam later; cd ..; git commit -qam later`)
	require.NoError(t, k.Update(t.Context(), "Work"))
	assert.Equal(t, "new\nlater", k.do(`git status --porcelain; cat lib/new`))
}
