package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
)

func TestUsageHasABatchAsOneGroup(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	s.Ask(s.NewBlock(testkit.JSON{"name": "alone", "agent": "demo"}), "say hi")
	batch := startBatch(t, s, testkit.JSON{"name": "three", "defaults": testkit.JSON{"agent": "demo", "cwd": s.Work}}, "say a", "say b", "say c")
	batch.finish()
	id := batch.id

	folded := s.Get("/usage?group_by=batch&tz=Asia/Tokyo").Expect(http.StatusOK)
	assert.Equal(t, `["three","alone"]`, folded.Field("groups.#.name").Raw)
	assert.Equal(t, `[300,100]`, folded.Field("groups.#.input_tokens").Raw)
	assert.Equal(t, id, folded.Field("groups.0.key").Str)
	assert.Equal(t, `["`+id+`"]`, folded.Field("groups.#.batch_id").Raw)
	assert.Len(t, s.Get("/usage?group_by=block").Field(`groups.#(batch_id=="`+id+`")#`).Array(), 3)

	s.Delete(batch.path).Expect(http.StatusNoContent)
	assert.Equal(t, folded.Field("total").Raw, s.Get("/usage?group_by=batch").Field("total").Raw)
	assert.Contains(t, s.Get("/usage?tz=Mars/Olympus").Problem(http.StatusUnprocessableEntity).Detail, "tz")
}
