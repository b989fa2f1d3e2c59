package db_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
)

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func TestADamagedDatabaseIsRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "belay.db")
	d, err := db.Open(t.Context(), path)
	require.NoError(t, err)
	require.NoError(t, d.Write(insert("something")))
	require.NoError(t, d.Close())
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	scribble := func(from, to int) []byte {
		return bytes.Join([][]byte{whole[:from], bytes.Repeat([]byte("?"), to-from), whole[to:]}, nil)
	}

	for name, data := range map[string][]byte{
		"its header":          scribble(0, 100),
		"pages in the middle": scribble(len(whole)/2, len(whole)/2+16384),
		"cut short":           whole[:len(whole)/2],
		"emptied":             {},
	} {
		require.NoError(t, os.WriteFile(path, data, 0o600))
		before := contents(t, filepath.Dir(path))
		_, err := db.Open(t.Context(), path)
		assert.ErrorContains(t, err, "is damaged", name)
		assert.True(t, assert.ObjectsAreEqual(before, contents(t, filepath.Dir(path))), "%s: the files have changed", name)
	}
}
