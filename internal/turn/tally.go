package turn

import (
	"time"

	"github.com/belay/belay/internal/db"
)

// Tally returns how many turns a block has begun, and how long the last of them took, if it has ended.
// It leaves out those of format 1 that nobody has listed yet.
func Tally(from db.Reader, blockID string) (turns int, last time.Duration, err error) {
	var millis int64
	err = from.QueryRowx(`SELECT count(*), coalesce((SELECT ended_at - started_at FROM turns WHERE block_id = ?1 ORDER BY first_seq DESC LIMIT 1), 0)
		FROM turns WHERE block_id = ?1`, blockID).Scan(&turns, &millis)
	return turns, time.Duration(millis) * time.Millisecond, db.While("count a block's turns", err)
}
