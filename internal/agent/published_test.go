package agent_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	acpsdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/testkit"
)

// These tests take the kinds of message from what each CLI publishes, so
// that pinning a newer one shows what its driver has yet to decide on.

// ignored gives, for each reason, the kinds that a driver passes over. One that ends in a slash is a prefix.
type ignored map[string]string

// checkKinds wants each published kind to be either named in one of a driver's functions, or ignored.
func checkKinds(t *testing.T, published []string, driver string, functions []string, reasons ignored) {
	t.Helper()
	require.NotEmpty(t, published)
	handled, unexplained := namedIn(t, driver, functions), slices.Clone(published)
	for _, kinds := range reasons {
		for kind := range strings.FieldsSeq(kinds) {
			covers := func(name string) bool {
				return name == kind || strings.HasSuffix(kind, "/") && strings.HasPrefix(name, kind)
			}
			assert.True(t, slices.ContainsFunc(published, covers), "%s is ignored, and no longer published", kind)
			unexplained = slices.DeleteFunc(unexplained, covers)
		}
	}
	for _, kind := range unexplained {
		assert.True(t, handled[kind], "%s is neither handled nor ignored", kind)
	}
}

// namedIn returns the strings that a package's functions compare something with, in a case or with ==.
func namedIn(t *testing.T, directory string, functions []string) map[string]bool {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(directory, "*.go"))
	require.NoError(t, err)
	var compared []ast.Expr
	constants := map[string]ast.Expr{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				return slices.Contains(functions, node.Name.Name)
			case *ast.ValueSpec:
				for i, value := range node.Values {
					constants[node.Names[i].Name] = value
				}
			case *ast.CaseClause:
				compared = append(compared, node.List...)
			case *ast.BinaryExpr:
				if node.Op == token.EQL {
					compared = append(compared, node.Y)
				}
			}
			return true
		})
	}
	named := map[string]bool{}
	for _, expression := range compared {
		if name, isName := expression.(*ast.Ident); isName {
			expression = constants[name.Name]
		}
		if literal, isLiteral := expression.(*ast.BasicLit); isLiteral {
			text, _ := strconv.Unquote(literal.Value) // a number is no kind
			named[text] = true
		}
	}
	return named
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func stringsAt(document, path string) (values []string) {
	for _, value := range gjson.Get(document, path).Array() {
		values = append(values, value.Str)
	}
	return values
}

func TestCodexPublishesNothingUnknown(t *testing.T) {
	c := defaultCodex(t)
	schemas := c.Mkdir(t, "schemas")
	require.NoError(t, c.Exec(t, c.path, "app-server", "generate-json-schema", "--experimental", "--out", schemas).Run())
	const methods = "oneOf.#.properties.method.enum.0"

	checkKinds(t, stringsAt(readText(t, schemas, "ServerNotification.json"), methods), "codex", []string{"notification"}, ignored{
		"the item or the turn says it again when it completes": `thread/started thread/status/changed thread/compacted hook/started
			turn/diff/updated item/commandExecution/ item/fileChange/ item/mcpToolCall/progress`,
		"it is for Codex's own list of conversations": `thread/readState/changed thread/archived thread/unarchived thread/deleted thread/closed
			thread/name/updated thread/section/changed thread/attachment/updated thread/project/updated project/changed`,
		"it follows a call that Belay never makes": `thread/reverted thread/prediction/updated thread/queue/changed thread/environment/ thread/sample/
			thread/search/ thread/realtime/ command/exec/ process/ fs/changed fuzzyFileSearch/ externalAgentConfig/ account/login/completed
			mcpServer/oauthLogin/completed mcpServer/event/`,
		"every turn carries Belay's settings, with a person as the reviewer": `thread/settings/updated item/autoApprovalReview/ autoApprovalReview/`,
		"a goal shows as the turns that it starts":                           `thread/goal/`,
		"the menu is read once for a process":                                `skills/changed app/list/updated`,
		"a problem with the account or the service shows as the turn's error": `account/updated account/gatewayOAuth/changed remoteControl/ modelProvider/
			model/verification model/safetyBuffering/updated turn/moderationMetadata`,
		"Belay does not run on Windows": `windows/ windowsSandbox/`,
	})
	checkKinds(t, stringsAt(readText(t, schemas, "ServerRequest.json"), methods), "codex", []string{"request"}, ignored{
		"only a client that offers it is asked": `item/tool/call account/chatgptAuthTokens/refresh attestation/generate`,
		"it belongs to the older protocol":      `applyPatchApproval execCommandApproval`,
	})
	items := stringsAt(readText(t, schemas, "v2/ItemStartedNotification.json"), "definitions.ThreadItem.oneOf.#.properties.type.enum.0")
	checkKinds(t, items, "codex", []string{"itemCompleted", "toolCall"}, ignored{
		"the hook's own end shows its words":       `hookPrompt`,
		"it follows a call that Belay never makes": `functionCallOutput enteredReviewMode exitedReviewMode`,
	})
}

func TestPiPublishesNothingUnknown(t *testing.T) {
	packages := filepath.Join(testkit.Tool(t, "pi"), "../../../..")
	// members returns the values of one field in a union of TypeScript's.
	members := func(file, union, field string) (values []string) {
		declaration := regexp.MustCompile(`(?ms)^export type ` + union + ` .*?^};`).FindString(readText(t, packages, file))
		for _, found := range regexp.MustCompile(`(?m)^    `+field+`: "(\w+)"`).FindAllStringSubmatch(declaration, -1) {
			values = append(values, found[1])
		}
		require.NotEmpty(t, values, union)
		return values
	}

	events := slices.Concat(
		members("pi-agent-core/dist/types.d.ts", "AgentEvent", "type"),
		members("pi-coding-agent/dist/core/agent-session.d.ts", "AgentSessionEvent", "type"))
	checkKinds(t, events, "pi", []string{"event"}, ignored{
		"a turn ends only when Pi has settled": `agent_end turn_start turn_end`,
		"what follows says it whole": `tool_execution_update compaction_start auto_retry_end
			summarization_retry_attempt_start summarization_retry_finished`,
		"the block has its own name and settings":     `session_info_changed thinking_level_changed`,
		"it follows a command that Belay never gives": `bash_execution_update`,
	})
	checkKinds(t, members("pi-ai/dist/types.d.ts", "AssistantMessageEvent", "type"), "pi", []string{"delta"}, ignored{
		"the message's end says it whole": `start text_end thinking_end toolcall_delta toolcall_end done error`,
	})
	checkKinds(t, members("pi-coding-agent/dist/modes/rpc/rpc-types.d.ts", "RpcExtensionUIRequest", "method"), "pi", []string{"dialog"}, ignored{
		"it decorates a terminal": `setStatus setWidget setTitle set_editor_text`,
	})
}

func TestACPPublishesNothingUnknown(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk").Output()
	require.NoError(t, err)
	schemas := filepath.Join(strings.TrimSpace(string(module)), "schema")
	require.EqualValues(t, 1, acpsdk.ProtocolVersionNumber, "the version that the driver speaks")

	methods := stringsAt(readText(t, schemas, "meta.json"), "[clientMethods.@values,protocolMethods.@values].@flatten")
	checkKinds(t, methods, "acp", []string{"Line"}, ignored{
		"Belay does not offer it, and refuses the call": `fs/ terminal/`,
	})
	updates := stringsAt(readText(t, schemas, "schema.json"), "$defs.SessionUpdate.oneOf.#.properties.sessionUpdate.const")
	checkKinds(t, updates, "acp", []string{"updated", "progressed"}, ignored{
		"the block has its own name, and its own record of what was sent": `session_info_update user_message_chunk`,
		"a compaction shows as a divider":                                 `compaction_summary_chunk`,
	})
}
