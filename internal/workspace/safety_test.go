package workspace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Git itself would destroy, or commit, the person's files in each of these.

func TestMergeReplacesNothingThatGitIgnores(t *testing.T) {
	f := setUpPlain(t, committed+`mkdir docs ../disk; touch docs/old; printf 'data/\n/build\n/cache\n*.log\n' >.gitignore; git add .; git commit -qm ignore`)
	k := f.task(`ln -s elsewhere data; mkdir -p build cache/sub tmp; touch build/x cache/sub/x tmp/x; rm -r docs a; touch docs; mkdir a; touch a/x; git add -f .`)
	f.sh(`mkdir data tmp; echo rows >data/db; echo tool >build; ln -s ../disk cache; echo line | tee docs/my.log >tmp/my.log`)
	f.refused(second(k.merge(true, "")), "conflict", "to build, cache, data/, docs/my.log in")
	assert.Equal(t, "rows\ntool\nline\n../disk", f.sh(`cat data/db build docs/my.log; readlink cache`))

	f.sh(`rm data/db build cache docs/my.log`)
	k.mustMerge(true, "")
	assert.Equal(t, "line", f.sh(`git status --porcelain; cat tmp/my.log`))
}

func TestNestedRepositoryIsNeitherMergedEmptyNorDeletedUnasked(t *testing.T) {
	f := setUpPlain(t, committed)
	k := f.task(`mkdir app; cd app; ` + committed)
	f.refused(second(k.merge(true, "")), "nested_repository", "app/")

	k.do(`git add . 2>/dev/null; git commit -qm "As an agent might"`)
	k.mustMerge(true, "")
	assert.Equal(t, "1 unpushed submodule commit", k.unsaved())
}

func TestMergeThatStoppedInThePersonsCheckoutLeavesTheirChanges(t *testing.T) {
	f := setUpPlain(t, committed+`git checkout -qb other; echo other >a; echo other >>c; git commit -qam other; git checkout -q main; echo main >a; git commit -qam main
		echo mine >>b; echo mine >note; mkdir clone; (cd clone; `+committed+`)`)
	k := f.taskIn(&Workspace{Path: f.dir, Origin: *f.begin()}, `git merge other >/dev/null || true`)
	require.NoError(t, k.Abort(t.Context()))

	f.sh(`git merge other >/dev/null || git add b note`)
	f.refused(k.Abort(t.Context()), "local_changes", "b, note")

	f.sh(`git reset -q b note; echo both >a`)
	require.NoError(t, second(k.Commit(t.Context(), "Merge", nil)))
	assert.Equal(t, "a\nc\n M b\n?? clone/\n?? note", f.sh(`git diff --name-only HEAD^ HEAD; git status --porcelain`))
	f.refused(second(k.Commit(t.Context(), "Work", nil)), "nothing_to_commit")
}
