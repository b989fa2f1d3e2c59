package runspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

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

func TestACommandThatMisspellsAColumnIsRefused(t *testing.T) {
	for command, refused := range map[string]bool{
		`test "$(cat)" = "$ITEM_ANSWER"`:           false,
		`test "$(cat)" = "$ITEM_ANWSER"`:           true,
		`echo ${ITEM_answer}`:                      true,
		`echo ${ITEM_HINT:-none}`:                  false,
		`for ITEM_N in 1 2; do echo $ITEM_N; done`: false,
		`echo $LINE_ITEM_COUNT`:                    false,
	} {
		err := Spec{Prompt: "hi", Data: []byte(`{"Answer": ""}`), Checks: []Check{{Command: command}}}.Check()
		assert.Equal(t, refused, err != nil, "%s: %v", command, err)
	}
}

func TestABadCheckIsRefusedWithItsCause(t *testing.T) {
	file := func(path string) Check { return Check{Command: "true", Files: map[string]string{path: ""}} }
	for _, c := range []struct {
		check Check
		says  string
	}{
		{file("../up"), "not a path inside"}, {file("/etc/motd"), "not a path inside"}, {file("a/../.."), "not a path inside"},
		{Check{Matches: new("(")}, "matches: "},
		{Check{Equals: new("{{lost}}"), Template: true}, `there is no "lost"`},
		{Check{Command: "docker ps --format {{.ID}} | grep {{Task id}}", Template: true}, `for {{task_id}} write "$ITEM_TASK_ID"`},
		{Check{Equals: new("a"), Command: "true"}, "exactly one"},
		{Check{Command: "true", Timeout: "5"}, "timeout: "},
	} {
		err := Spec{Prompt: "hi", Data: []byte(`{"task_id": 1}`), Checks: []Check{{Command: "true"}, c.check}}.Check()
		assert.ErrorContains(t, err, "checks[1]: ")
		assert.ErrorContains(t, err, c.says)
	}
}

// A cell goes in as it is, and never as a placeholder or a pattern.
func FuzzTemplate(f *testing.F) {
	f.Add("a {{ Cell }} {{\"b\": 1}} {{{cell}}}", "{{cell}} (")
	f.Add("{{other}}{{}}", "$(x)")
	f.Fuzz(func(t *testing.T, source, cell string) {
		template := ParseTemplate(source)
		filled, err := template.Fill(Cells{"cell": cell}, nil)
		if err == nil && len(filled) <= MaxPrompt {
			assert.Equal(t, placeholder.ReplaceAllLiteralString(source, cell), filled)
		}
		checks, err := Spec{Data: event.JSON(Cells{"cell": cell}), Checks: []Check{{Matches: new("^{{cell}}$"), Template: true}}}.FilledChecks()
		if err == nil && utf8.ValidString(cell) {
			assert.Regexp(t, *checks[0].Matches, cell)
		}
	})
}
