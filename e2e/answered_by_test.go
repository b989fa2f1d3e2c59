package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
)

func TestABlockShowsTheModelThatAnsweredBesideTheOneThatWasAskedFor(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(testkit.JSON{"model": "asked"})
	s.Ask(id, "say hello")
	assert.JSONEq(t, `["asked", "scripted"]`, s.Get("/blocks/"+id).Field("[model,answered_by]").Raw)
}
