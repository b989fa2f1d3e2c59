package runspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
)

func TestASchemaIsValidAndWhole(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for schema, valid := range map[string]bool{
		`{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}`: true,
		`{"minimum": 0, "exclusiveMinimum": true}`:                                              true,
		`{"$defs": {"a": {"pattern": "^(?!x)\\u0041"}}, "$ref": "#/$defs/a"}`:                   true,
		`{"type": "text"}`:                        false,
		`{"required": "a"}`:                       false,
		`{"pattern": "("}`:                        false,
		`{"$ref": "#/$defs/missing"}`:             false,
		`{"$ref": "file://` + file + `"}`:         false,
		`{"$ref": "http://127.0.0.1:1/a.json"}`:   false,
		`{"properties": {"a": {"type": ["no"]}}}`: false,
	} {
		err := Spec{JSONSchema: []byte(schema)}.CheckSchema()
		assert.Equal(t, valid, err == nil, "%s: %v", schema, err)
	}
}

func TestACellThatNoVariableCanHoldIsRefusedOnlyIfItIsUsed(t *testing.T) {
	spec := Spec{Prompt: "hi", Data: event.JSON(map[string]any{
		"Task id": 1.5, "a.b": "x", "long": strings.Repeat("x", maxVariable), "nul": "\x00", "c.d": "1", "c/d": "2",
	})}
	assert.Equal(t, map[string]string{"ITEM_TASK_ID": "1.5", "ITEM_A_B": "x"}, spec.Variables())
	for name, refused := range map[string]bool{"ITEM_A_B": false, "ITEM_LONG": true, "ITEM_NUL": true, "ITEM_C_D": true} {
		spec.Checks = []Check{{Command: "echo ${" + name + "}"}}
		assert.Equal(t, refused, spec.Check() != nil, name)
	}
}

func TestAnItemsOwnChoiceOfTreeWins(t *testing.T) {
	yes, no := new(true), new(false)
	worktrees, copies := Spec{Worktree: yes, Base: "dev", Branch: "topic"}, Spec{Copy: yes, Base: "dev"}
	assert.Equal(t, copies, Spec{Copy: yes}.Over(worktrees))
	assert.Equal(t, Spec{Worktree: yes, Base: "dev"}, Spec{Worktree: yes}.Over(copies))
	assert.Equal(t, Spec{Copy: no}, Spec{Copy: no}.Over(copies))
	assert.Equal(t, Spec{Worktree: no, Copy: yes, Base: "dev"}, Spec{Worktree: no}.Over(copies))
	assert.Error(t, Spec{Prompt: "hi", Copy: yes, Worktree: yes}.Check())
}
