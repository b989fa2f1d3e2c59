package setup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/db/dbtest"
)

func TestAConfigReadsAlikeHoweverItWasSaved(t *testing.T) {
	const clean = "# ours\nsetup = \"\"\"\nnpm ci\nmake\n\"\"\"\nteardown = 'make clean'\n"
	for _, saved := range []string{clean, "\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		commands, err := parse([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, Commands{Setup: "npm ci\nmake", Teardown: "make clean"}, commands)
	}
}

func TestAMistakeInAConfigIsNamed(t *testing.T) {
	for config, want := range map[string]string{
		"\nsetpu = 'make'":                          "line 2: the only settings are setup and teardown: setpu = 'make'",
		"[worktree]\nsetup = 'make'":                "line 1: the only settings",
		"setup = 'make'\r\nteardown = clean\r\n":    "line 2: ",
		"setup = “make”":                            "line 1: ",
		"setup = ['a', 'b']":                        "line 1: a command is one string in quotes",
		`setup = "rm x \u001b[2K\rtrue"`:            "control character",
		"setup\u00a0= 'make'":                       "line 1: it has a no-break space",
		"setup = 'npm\u00a0ci'":                     "it has a no-break space",
		"# ours\rsetup = 'make'\r":                  "CR alone",
		"\xff\xfes\x00":                             "not UTF-8",
		"setup='" + strings.Repeat("x", 2001) + "'": "put it in a script",
		strings.Repeat("#", 70000):                  "larger than 64 KiB",
	} {
		_, err := parse([]byte(config))
		assert.ErrorContains(t, err, want, "%.40s", config)
	}
}

// What is accepted can be shown for approval just as it would run.
func FuzzConfig(f *testing.F) {
	for _, config := range []string{"setup = 'make'\nteardown = \"\"\"\na\r\nb\"\"\"", `setup = "\u202e"`, "[[setup]]\n", "setup.a = 1\n\n=", "\uFEFF"} {
		f.Add([]byte(config))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		commands, err := parse(data)
		if err != nil {
			require.Zero(t, commands)
			return
		}
		require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}]`, commands.String())
		saved, err := toml.Marshal(commands)
		require.NoError(t, err)
		again, err := parse(saved)
		require.NoError(t, err)
		require.Equal(t, commands, again)
	})
}

func TestWhenPortsRunOutOnlyAFinishedRunGivesItsUp(t *testing.T) {
	database := dbtest.Open(t)
	store := blocks.New(database, filestore.New(database))
	require.NoError(t, database.Write(func(tx *db.Tx) error {
		for n := range portRanges - 1 {
			require.NoError(t, tx.Do(`INSERT INTO setups VALUES (?, '', '', '', '', true, '', ?, true)`, fmt.Sprint(n), firstPort+n*portsEach))
		}
		last, extra := &Site{ID: "last"}, &Site{ID: "extra"}
		require.NoError(t, Register(tx, *last))
		require.NoError(t, Register(tx, *extra))
		require.NoError(t, store.Create(tx, &blocks.Block{Record: blocks.Record{ID: "last", Kind: blocks.Run}}))
		require.NoError(t, reservePorts(tx, last))
		assert.Equal(t, 31990, *last.Port)
		assert.ErrorContains(t, reservePorts(tx, extra), "ports are in use")

		require.NoError(t, store.Edit(tx, "last", (*blocks.Block).FinishRun))
		require.NoError(t, reservePorts(tx, extra))
		assert.Equal(t, 31990, *extra.Port)
		return nil
	}))
}
