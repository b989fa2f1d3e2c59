package permit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
)

func policy(t *testing.T, mode agent.Mode, allowed ...string) Policy {
	t.Helper()
	p, err := New(mode, allowed)
	require.NoError(t, err)
	return p
}

func TestOnlyReads(t *testing.T) {
	p := policy(t, agent.ModeDefault)
	for _, command := range []string{
		"ls", "ls -la src", "cat a.go | head -n 20", `rg -n "func main" cmd && wc -l 'a b'`, "sed -n '1,80p' a.go", "git log --oneline -5",
	} {
		assert.True(t, p.OnlyReads(command), command)
	}
	for _, command := range []string{
		"", "touch x", "lsof", "ls; rm x", "ls\nrm x", "ls\n", "ls & rm x", "cat a > b", "echo $(rm x)", "echo `rm x`", `echo "$(rm x)"`, "cat *",
		"cat /etc/passwd", "cat ../x", "cat '~/x'", "grep -f/etc/passwd x", "sed -n 1p a -i", "sed -i s/a/b/ a", "git push", "git -c a=b log",
		"git diff --output=x", "rg --pre sh x", "rg '--pre=sh' x", "rg --p're' sh x", "X=1 ls",
	} {
		assert.False(t, p.OnlyReads(command), command)
	}
}

func TestAllowedTools(t *testing.T) {
	allowed := []string{"Bash(make test)", "Bash(git commit:*)", "Bash(go *)", "Write", "mcp__my-docs", "mcp__db__query"}
	p := policy(t, agent.ModeDefault, allowed...)
	for command, want := range map[string]bool{
		"make test": true, "make test-all": false, "git commit -m 'a; b'": true, "git commit; rm x": false, "go vet ./...": true, "gopher": false,
	} {
		assert.Equal(t, want, p.AllowsCommand(command), command)
	}
	for tool, want := range map[string]bool{
		"mcp__my_docs__find": true, "mcp__my-docs__find": true, "mcp__my-docs2__find": false, "mcp__db__query": true, "mcp__db__drop": false,
	} {
		assert.Equal(t, want, p.AllowsTool(tool), tool)
	}
	assert.True(t, p.Edits)
	assert.True(t, policy(t, agent.ModeDefault, "Bash").AllowsCommand("a\nb"))
	assert.False(t, policy(t, agent.ModeDefault).AllowsCommand(""))
	assert.Equal(t, policy(t, agent.ModePlan), policy(t, agent.ModePlan, allowed...))

	for _, entry := range []string{"Edit(src/**)", "Bash(make", "Bash(git * main)"} {
		_, err := New(agent.ModeDefault, []string{entry})
		assert.ErrorContains(t, err, "allowed_tools", entry)
	}
}

func TestEditable(t *testing.T) {
	for file, want := range map[string]bool{
		"/w/a.go": true, "/w/.github/ci.yml": true, "/w/.gitignore": true,
		"/w": false, "/w2/a": false, "/w/../a": false, "a.go": false, "/w/.GIT/config": false, "/w/sub/.pi/extensions/x.ts": false,
	} {
		assert.Equal(t, want, policy(t, agent.ModeAcceptEdits).Editable("/w", file), file)
	}
}

func TestAttachmentsAreReadAndNeverEdited(t *testing.T) {
	policy, err := New(agent.ModeAcceptEdits, nil)
	require.NoError(t, err)
	policy.Attachments = "/home/dev/data/files"
	for command, reads := range map[string]bool{
		"cat '/home/dev/data/files/a b.log' | wc":     true,
		"sed -n '1,9p' /home/dev/data/files/a.log":    true,
		"cat /home/dev/data/files/../token":           false,
		"cat /home/dev/data/files-other/a.log":        false,
		"cat /home/dev/data/files/a.log /etc/passwd":  false,
		"echo x > /home/dev/data/files/a.log":         false,
		"git diff --output /home/dev/data/files/a.go": false,
	} {
		assert.Equal(t, reads, policy.OnlyReads(command), command)
	}
	assert.False(t, policy.Attached("/home/dev/data/files/../token"))
	assert.False(t, policy.Editable("/home/dev", "/home/dev/data/files/a.log"))
	assert.True(t, policy.Editable("/home/dev", "/home/dev/a.log"))
}
