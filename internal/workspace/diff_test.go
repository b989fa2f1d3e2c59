package workspace

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSnapshotOutlastsWhatTheRepositoryPrunes(t *testing.T) {
	f := setUpPlain(t, committed+`echo staged >new; git add new; git write-tree`)
	origin := f.begin()
	f.sh(`echo again >>new; git add new; git gc -q --prune=now`)
	_, summary := f.changes(origin)
	assert.Equal(t, []string{"modified new +1 -0"}, summary)
}

func TestClearingRemovesTheScratchFilesOfACrashAndNoOthers(t *testing.T) {
	f := setUpPlain(t, committed)
	inUse, err := scratchPath(t.Context(), f.host)
	require.NoError(t, err)
	left, err := objectDir(t.Context(), f.host, "scratch-earlier-index")
	require.NoError(t, err)
	for _, path := range []string{inUse, left} {
		require.NoError(t, f.host.WriteAt(t.Context(), path, 0, nil))
	}
	require.NoError(t, f.ClearScratch(t.Context(), ""))
	assert.FileExists(t, inUse)
	assert.NoFileExists(t, left)
}

func TestEachFileIsNamedForWhatItIs(t *testing.T) {
	f := setUpPlain(t, committed+`seq 500000 >log; git add .; git commit -qm log`)
	f.sh(`chmod +x a; mv b renamed; touch empty; seq 3 >>log; printf '\0' >image`)
	diff, summary := f.changes(nil)
	require.Equal(t, []string{"modified a +0 -0", "added empty +0 -0", "added image +0 -0", "modified log +3 -0", "renamed renamed +0 -0"}, summary)
	mode, empty, image, large, renamed := diff.Files[0], diff.Files[1], diff.Files[2], diff.Files[3], diff.Files[4]
	assert.Equal(t, []string{"100644", "100755"}, []string{mode.OldMode, mode.NewMode})
	assert.True(t, empty.Empty && !mode.Empty && !image.Empty && !renamed.Empty)
	assert.True(t, image.Binary && !image.TooLarge)
	assert.True(t, large.TooLarge && !large.Binary)
	assert.Equal(t, "b", renamed.OldPath)
}

func TestEarlierEditsInASubmoduleAreNotTheBlocks(t *testing.T) {
	f := setUpPlain(t, `mkdir lib; (cd lib; `+committed+`); `+committed+`echo mine >>lib/a; echo mine >>lib/b`)
	origin := f.begin()
	f.sh(`echo work >>lib/a`)
	_, summary := f.changes(origin)
	assert.Equal(t, []string{"modified lib/a +1 -0"}, summary)
}

func TestLinesOfEitherSideStayInTheRepository(t *testing.T) {
	f := setUpPlain(t, committed+`echo before >a; echo secret >../outside`)
	k := f.taskIn(&Workspace{Path: f.dir, Origin: *f.begin()}, `printf 'one\r\n\r\nlast' >a; ln -s ../outside link; ln -s .. up; printf '\0' >image; mv b moved`)
	lines := func(side Side, path string) []string {
		lines, err := k.Lines(t.Context(), AgainstStart, side, path)
		require.NoError(t, err)
		return lines
	}
	assert.Equal(t, []string{"before"}, lines(Old, "a"))
	assert.Equal(t, lines(New, "moved"), lines(Old, "moved"))
	assert.Equal(t, []string{"one", "", "last"}, lines(New, "a"))
	assert.Equal(t, []string{"../outside"}, lines(New, "link"))
	for path, code := range map[string]string{
		"up/outside": "not_found", "missing": "not_found", "image": "invalid_value", "../outside": "invalid_value", ".GIT/config": "invalid_value",
	} {
		f.refused(second(k.Lines(t.Context(), AgainstStart, New, path)), code)
	}
	f.refused(second(k.Lines(t.Context(), AgainstStart, Old, "link")), "not_found")
}
