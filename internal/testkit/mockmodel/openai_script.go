package mockmodel

import (
	"encoding/json"
	"fmt"
	"regexp"
)

// scriptTool takes JavaScript, from which most of Codex's models call their other tools.
const scriptTool = "exec"

var (
	declaredTool = regexp.MustCompile(`declare const tools: \{ (\w+)\(`)
	calledTool   = regexp.MustCompile(`await tools\.(\w+)\((.*)\);`)
)

// scriptedTools returns the tools that the description of scriptTool shows to a model.
func scriptedTools(description string) (names []string) {
	for _, declaration := range declaredTool.FindAllStringSubmatch(description, -1) {
		names = append(names, declaration[1])
	}
	return names
}

// callScript returns JavaScript that calls a tool, and prints what it says.
func callScript(tool string, input json.RawMessage) string {
	return fmt.Sprintf("const result = await tools.%s(%s);\ntext(result.output ?? result.content?.[0]?.text ?? result);", tool, input)
}

// scriptedCall undoes callScript, giving the text of a RoleToolCall.
func scriptedCall(script string) string {
	if call := calledTool.FindStringSubmatch(script); call != nil {
		return call[1] + " " + call[2]
	}
	return scriptTool + " " + script
}
