package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// Large stores are filled in SQL, and not through the storage packages, which
// would migrate them: the server under test may be the release.

// fillStore stops a new server, and leaves it so many sessions that have had a turn.
// They are copies of a real one, with all its rows: its message, events, mirror and usage.
func fillStore(b *testing.B, s *testkit.Server, count int) {
	id := s.NewBlock(nil)
	s.Ask(id, "say a few words")
	s.Stop()
	database := s.OpenDatabase()
	defer database.Close()
	var tables []string
	require.NoError(b, database.Select(&tables, `SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND c.name = 'block_id'`))
	for _, table := range append(tables, "blocks") {
		var columns []struct{ Name, Type string }
		require.NoError(b, database.Select(&columns, `SELECT name, type FROM pragma_table_info(?1)
			WHERE NOT (pk AND type = 'INTEGER' AND (SELECT max(pk) FROM pragma_table_info(?1)) = 1)`, table)) // all but its row id
		var names, values []string
		for _, column := range columns {
			value := column.Name
			if column.Type == "TEXT" {
				value = fmt.Sprintf("replace(%s, '%s', printf('%%016d', copy))", column.Name, id)
			}
			names, values = append(names, column.Name), append(values, value)
		}
		database.MustExec(fmt.Sprintf(`WITH RECURSIVE copies(copy) AS (SELECT 2 UNION ALL SELECT copy + 1 FROM copies WHERE copy < ?)
			INSERT INTO %s (%s) SELECT %s FROM copies CROSS JOIN %[1]s`, table, strings.Join(names, ", "), strings.Join(values, ", ")), count)
	}
	var stored int
	require.NoError(b, database.Get(&stored, `SELECT count(DISTINCT block_id) FROM ledger JOIN blocks ON id = block_id`))
	require.Equal(b, count, stored)
}

// fillLog gives a stopped server's empty block so many events of text.
func fillLog(b *testing.B, s *testkit.Server, id string, count int, text func(n int) string) {
	const chunkSize = 64 << 10 // as the server writes them
	database := s.OpenDatabase()
	defer database.Close()
	tx := database.MustBegin()
	var chunk bytes.Buffer
	for first, seq := 1, 1; seq <= count; seq++ {
		chunk.Write(event.JSON(event.Event{Seq: int64(seq), Time: time.Now().UTC(), Type: event.TypeText, Text: event.TextOf(text(seq - 1))}))
		chunk.WriteByte('\n')
		if chunk.Len() >= chunkSize || seq == count {
			tx.MustExec(`INSERT INTO log_chunks (block_id, first_seq, last_seq, data) VALUES (?, ?, ?, ?)`, id, first, seq, chunk.Bytes())
			chunk.Reset()
			first = seq + 1
		}
	}
	require.NoError(b, tx.Commit())
}
