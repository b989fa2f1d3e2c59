package snapshot

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Any text is taken as what git printed, and then as the name or the content of a file.
func FuzzWhatGitPrints(f *testing.F) {
	for _, seed := range []string{"a b", "caf\xe9 %41\n", "# branch.oid (initial)\x00! build/\x001 .M", "u x", "0 blob -1\n", "0 missing\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, dirty, _ := parseStatus(strings.Split(text, "\x00"))
		assert.NotContains(t, dirty, Path(""))
		_, _ = readObject(bufio.NewReader(strings.NewReader(text)))

		content, err := readObject(bufio.NewReader(strings.NewReader(fmt.Sprintf("0 blob %d\n%s\n", len(text), text))))
		require.NoError(t, err)
		assert.Equal(t, text, string(content))

		name := text + "x"
		_, dirty, err = parseStatus([]string{"? " + name, "1 .M N... 1 1 1 a b " + name, "u UU N... 1 1 1 1 a b c " + name})
		require.NoError(t, err)
		stored, err := json.Marshal(dirty)
		require.NoError(t, err)
		var loaded []Path
		require.NoError(t, json.Unmarshal(stored, &loaded))
		assert.Equal(t, []Path{Path(name), Path(name), Path(name)}, loaded)
	})
}

// Each byte is a step at one of a few paths, which are each other's directories. The first half is the person's, and the rest the turn's.
func FuzzATurnIsUndone(f *testing.F) {
	paths := []string{"a.txt", "dir", "dir/b.txt", "a.txt/x", "new/deep/y"}
	steps := []string{
		`rm -rf $p; mkdir -p $(dirname $p); echo $n > $p`, `test -f $p && echo $n >> $p`, `rm -rf $p`, `ln -sn nowhere$n $p`,
		`test -f $p && chmod +x $p`, `git add -A`, `git add -A; git commit -qm $n`, `git stash -qu`, `git reset -q --hard HEAD~`, `git rm -q --cached $p`,
	}
	f.Add([]byte{4, 30, 11, 1, 10, 3})
	f.Fuzz(func(t *testing.T, choices []byte) {
		var script []string
		for n, c := range choices[:min(len(choices), 12)] {
			script = append(script, fmt.Sprintf("p=%s n=%d; (%s) || true\n", paths[int(c)%len(paths)], n, steps[int(c)/len(paths)%len(steps)]))
		}
		p := newProject(t)
		p.sh(strings.Join(script[:len(script)/2], ""))
		before := p.files()
		turn := p.turn(strings.Join(script[len(script)/2:], ""))
		after := p.files()
		plan := p.undo(turn.Change)
		require.Equal(t, before, p.files(), script)
		if plan.Change != "" {
			p.undo(plan.Change)
		}
		require.Equal(t, after, p.files(), script)
	})
}
