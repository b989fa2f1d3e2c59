package proc

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAScriptFindsTheInterpreterBesideIt(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.Symlink("/bin/sh", filepath.Join(bin, "interpreter")))
	require.NoError(t, os.WriteFile(filepath.Join(bin, "cli"), []byte("#!/usr/bin/env interpreter\nprintf %s \"$PATH\"\n"), 0o700))

	captured, err := newHost(t, t.TempDir()).Run(t.Context(), Command{Path: filepath.Join(bin, "cli"), Env: map[string]string{"PATH": "/usr/bin:/bin"}})
	require.NoError(t, err)
	assert.Equal(t, "/usr/bin:/bin:"+bin, string(captured.Stdout), "%s", captured.Stderr)
}

func TestDirectHostsAreAddedToWhatBypassesAProxy(t *testing.T) {
	for _, c := range []struct{ proxy, lower, upper, wantLower, wantUpper string }{
		{"", "", "", "", ""},
		{"HTTP_PROXY", "", "", "127.0.0.1", "127.0.0.1"},
		{"all_proxy", "", ".corp", ".corp,127.0.0.1", ".corp,127.0.0.1"},
		{"HTTPS_PROXY", "a", "127.0.0.1,b", "a,127.0.0.1", "127.0.0.1,b"},
		{"http_proxy", "*", "", "*", "*"},
	} {
		env := map[string]string{c.proxy: "http://proxy", "no_proxy": c.lower, "NO_PROXY": c.upper}
		bypassProxy(env, []string{"127.0.0.1"})
		assert.Equal(t, []string{c.wantLower, c.wantUpper}, []string{env["no_proxy"], env["NO_PROXY"]}, c)
	}
}
