package claude

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/testkit"
)

// handledKinds has, for each kind of frame that the driver acts on, fields that make it act.
var handledKinds = map[string]string{
	"assistant":              `"message":{"content":[{"type":"text","text":"x"}]}`,
	"user":                   `"message":{"content":[{"type":"tool_result"}]}`,
	"stream_event":           `"event":{"type":"content_block_delta","delta":{"text":"x"}}`,
	"result":                 `"subtype":"success"`,
	"rate_limit_event":       `"rate_limit_info":{"status":"rejected"}`,
	"conversation_reset":     `"trigger":"clear"`,
	"auth_status":            `"error":"x"`,
	"control_request":        `"request_id":"r","request":{"subtype":"can_use_tool"}`,
	"control_response":       `"response":{"request_id":"initialize-1"}`,
	"control_cancel_request": `"request_id":"r"`,

	"system/init":                     `"session_id":"` + sessionID + `"`,
	"system/status":                   `"permissionMode":"plan"`,
	"system/session_state_changed":    `"state":"idle"`,
	"system/compact_boundary":         `"compact_metadata":{}`,
	"system/api_retry":                `"attempt":1`,
	"system/background_tasks_changed": `"tasks":[{}]`,
	"system/task_notification":        `"task_id":"t"`,
	"system/model_refusal_fallback":   `"fallback_model":"other"`,
	"system/informational":            `"content":"x"`,
	"system/local_command_output":     `"content":"x"`,
	"system/notification":             `"priority":"high","text":"x"`,
	"system/hook_response":            `"stdout":"{\"continue\":false}"`,
	"system/commands_changed":         `"commands":[]`,
	"system/session_writes_lost":      `"error_code":"ENOSPC"`,
}

// ignoredKinds says why each of the others is left out of a transcript.
var ignoredKinds = map[string]string{
	"keep_alive":        "it has no content",
	"tool_progress":     "it only counts the seconds of a call that is shown as running",
	"tool_use_summary":  "it sums up calls that are shown",
	"prompt_suggestion": "it is sent only when asked for",
	"active_goal":       "it feeds an indicator of /goal, whose turns are shown",

	"system/model_refusal_no_fallback": "the turn's failure follows, in the same words",
	"system/permission_denied":         "the call's result says so, and a run's result lists it",
	"system/hook_started":              "only how a hook ends matters",
	"system/hook_progress":             "only how a hook ends matters",
	"system/task_started":              "it only ties a listed task to its call",
	"system/task_updated":              "task_notification says how a task ended",
	"system/task_progress":             "a subagent's own calls are shown",
	"system/thinking_tokens":           "it is an estimate, and the result is exact",
	"system/memory_recall":             "it is context for the model, like the project's instructions",
	"system/elicitation_complete":      "the call that asked gives its result",
	"system/control_request_progress":  "it follows side questions, which Belay does not ask",
	"system/plugin_install":            "it is the progress of the CLI's own start",
	"system/files_persisted":           "only hosted sessions upload files",
	"system/worker_shutting_down":      "only hosted sessions have such a worker",
	"system/mirror_error":              "it is about the SDK's session store, which Belay does not use",
}

func TestEveryPublishedKindOfFrameIsHandledOrIgnoredForAReason(t *testing.T) {
	kinds := kindsOf(t, publishedTypes(t), "StdoutMessage")
	require.Greater(t, len(kinds), 30)
	for kind := range kinds {
		fields, handled := handledKinds[kind]
		if !handled && ignoredKinds[kind] == "" {
			t.Errorf("%s is neither handled nor ignored", kind)
			continue
		}
		frameType, subtype, _ := strings.Cut(kind, "/")
		d := begin(t, agent.Launch{})
		d.Stdout(`{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t"}]}`)
		before := len(d.Calls)
		d.Stdout(`{"type":"` + frameType + `",` + cmp.Or(fields, `"content":"x"`) + `,"subtype":"` + subtype + `"}`)
		assert.Empty(t, d.Unknown, kind)
		assert.Equal(t, handled, len(d.Calls) > before, "whether %s has an effect", kind)
	}
	for kind := range ignoredKinds {
		assert.True(t, kinds[kind], "%s is no longer published", kind)
	}
}

// publishedTypes returns the TypeScript declarations of the SDK that was released with the pinned CLI.
func publishedTypes(t *testing.T) string {
	dir := filepath.Join(testkit.Root(), ".tools/cli-types/node_modules/@anthropic-ai/claude-agent-sdk")
	types, err := os.ReadFile(filepath.Join(dir, "sdk.d.ts"))
	if err != nil {
		testkit.Skip(t, "Claude Code's types are not in .tools: `make test` installs them")
	}
	sdk, err := os.ReadFile(filepath.Join(dir, "package.json"))
	require.NoError(t, err)
	pinned, err := os.ReadFile("../../testkit/clis/package.json")
	require.NoError(t, err)
	require.Equal(t, gjson.GetBytes(pinned, `dependencies.\@anthropic-ai/claude-code`).Str, gjson.GetBytes(sdk, "claudeCodeVersion").Str)
	return strings.ReplaceAll(string(types), "\r\n", "\n")
}

// kindsOf returns the kinds of frame that a type stands for: a frame's type and, for a system frame, its subtype.
func kindsOf(t *testing.T, types, name string) map[string]bool {
	declaration := regexp.MustCompile(`(?ms)declare type ` + name + ` = (\{$.*?^\}|[^;]*);`).FindStringSubmatch(types)
	require.NotNil(t, declaration, name)
	field := func(name string) string {
		found := regexp.MustCompile(`(?m)^    ` + name + `: '(\w+)';`).FindStringSubmatch(declaration[1])
		require.NotNil(t, found, "no %s in %s", name, declaration[0])
		return found[1]
	}
	switch {
	case !strings.HasPrefix(declaration[1], "{"):
	case field("type") == "system":
		return map[string]bool{"system/" + field("subtype"): true}
	default:
		return map[string]bool{field("type"): true}
	}
	kinds := map[string]bool{}
	for member := range strings.SplitSeq(declaration[1], " | ") {
		maps.Copy(kinds, kindsOf(t, types, strings.TrimPrefix(member, "coreTypes.")))
	}
	return kinds
}
