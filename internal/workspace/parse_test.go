package workspace

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func skipUnlessPath(t *testing.T, path string) {
	if path == "" || strings.ContainsRune(path, 0) {
		t.Skip("git has no such path")
	}
}

// Whatever a file is named and holds, and wherever the output is cut, no file gets another's patch.
func FuzzDiff(f *testing.F) {
	f.Add("a\tb", "diff --git a/z b/z", uint(1000))
	f.Add(":100644 100644 1 2 M", "one\ntwo", uint(150))
	f.Add("x\ndiff --git ", "\x00\x00", uint(40))
	f.Fuzz(func(t *testing.T, path, content string, length uint) {
		parseDiff(content, length%2 == 0)
		skipUnlessPath(t, path)
		if path == "z" || len(path)+2*len(content) > maxPatchSize/8 {
			t.Skip("it would not be one small file of two")
		}
		patches := []string{
			fmt.Sprintf("diff --git a/old %s\n@@ -1 +1 @@\n+%s\n", strconv.Quote("b/"+path), strings.ReplaceAll(content, "\n", "\n+")),
			"diff --git a/z b/z\n@@ -1 +0,0 @@\n-z\n",
		}
		output := ":100644 100755 1a 2b R090\x00old\x00" + path + "\x00:100644 000000 3c 00 D\x00z\x00" +
			"7\t2\t\x00old\x00" + path + "\x000\t1\tz\x00\x00" + strings.Join(patches, "")

		whole := parseDiff(output, false)
		require.Equal(t, []string{"renamed " + path + " +7 -2", "deleted z +0 -1"}, summarize(whole))
		require.Equal(t, patches, []string{whole.Files[0].Patch, whole.Files[1].Patch})
		for i, file := range parseDiff(output[:length%uint(len(output))], true).Files {
			require.True(t, strings.HasPrefix(patches[i], file.Patch), file.Patch)
			require.True(t, file.Truncated || patches[i] == file.Patch, "a patch that was cut says so")
		}
	})
}

func FuzzStatus(f *testing.F) {
	for _, path := range []string{"a b", "# branch.head other", "? x", "\x00u\x001 M\x00"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		_, arbitrary := parseStatus(path)
		paths(arbitrary, change.isUnstaged)
		skipUnlessPath(t, path)
		branch, changes := parseStatus(fmt.Sprintf("# branch.oid 1a\x00# branch.head main\x00"+
			"1 M. N... 1 2 3 1a 2b %[1]s\x00u UU S.M. 1 2 3 4 1a 2b 3c %[1]s\x00? %[1]s\x00", path))
		require.Equal(t, "main", branch)
		require.Equal(t, []change{{path, '1', "M.", "N..."}, {path, 'u', "UU", "S.M."}, {path, '?', "??", ""}}, changes)
	})
}

// A slug has nothing that git refuses in a name, or that a shell would act on.
func FuzzSlug(f *testing.F) {
	for _, hint := range []string{"Fix the login", "--force $(rm) ../x.lock @{1}", "İ\xff\u202e", strings.Repeat("語", 100), "\n"} {
		f.Add(hint)
	}
	f.Fuzz(func(t *testing.T, hint string) {
		slug := slugOf(hint)
		require.Regexp(t, `^([\pL\pM\p{Nd}]+(-[\pL\pM\p{Nd}]+){0,4})?$`, slug)
		require.True(t, utf8.ValidString(slug) && len(slug) <= maxSlugBytes, slug)
	})
}

// The link goes into a page and a terminal, and is the remote's to choose.
func FuzzPullRequestLink(f *testing.F) {
	f.Add("remote: Create a pull request by visiting:\nremote:   https://forge.test/a/pull/new/b  \r\n")
	f.Add("remote: pull request javascript:alert(1)//https://forge.test/\x1b[K")
	f.Add("remote: https://forge.test/pull/\u009b2J\u202e\xff")
	f.Fuzz(func(t *testing.T, output string) {
		link := pullRequestLink(output)
		require.Regexp(t, `^(https?://.+)?$`, link)
		require.Contains(t, output, link)
		require.False(t, strings.ContainsFunc(link, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), "%q", link)
	})
}
