package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// surfaceOf returns what a program can rely on besides the routes, one fact to
// a line. A later version may add lines, and must keep every one.
// An empty program is the working tree's.
func surfaceOf(t *testing.T, program, source string) []string {
	s := testkit.NewServer(t)
	s.Program = program
	s.Start()
	quiet := s.Dial("") // first, since a ping takes half a minute to come
	lines := slices.Concat(commandSurface(t, s), goSurface(t, source))
	ping, _ := readUntil(t, quiet, `type=="ping"`)
	lines = slices.Concat(lines, shapeOf("frame ping", ping), frameSurface(t, s), csvSurface(t, s))
	slices.Sort(lines)
	return slices.Compact(lines)
}

// missing returns the released lines that are not among the current ones.
func missing(released, current []string) []string {
	return slices.DeleteFunc(slices.Clone(released), func(line string) bool { return slices.Contains(current, line) })
}

func TestNothingThatWasReleasedIsGone(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		recorded, err := os.ReadFile(filepath.Join(release, "surface.txt"))
		require.NoError(t, err)
		released := strings.Split(strings.TrimSpace(string(recorded)), "\n")
		assert.Empty(t, missing(released, surfaceOf(t, "", testkit.Root())))
	})
}

// assertNoticed checks that each edit of a text, given as old and new, loses a line of its surface.
func assertNoticed(t *testing.T, surface func(text string) []string, text string, edits ...[2]string) {
	t.Helper()
	for _, edit := range edits {
		assert.NotEmpty(t, missing(surface(text), surface(strings.ReplaceAll(text, edit[0], edit[1]))), "%q to %q", edit[0], edit[1])
	}
}
