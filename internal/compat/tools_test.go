package compat

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// toolsOf returns the input schema of each tool, by name, as a subagent that may itself delegate is offered them.
// An empty program is the working tree's.
func toolsOf(t *testing.T, program string) []byte {
	s := testkit.NewServer(t)
	s.Program = program
	s.UseScripted(t)
	s.Start()
	lead := s.NewBlock(testkit.JSON{"subagents": true})
	task := testkit.JSON{"prompt": testkit.Lines("say working", "hang"), "max_subagents_allowed": 1}
	child := s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": []testkit.JSON{task}}).Expect(http.StatusCreated).Field("blocks.0.id").Str
	s.WaitEvent(child, event.TypeText, "working")

	args := s.ScriptedProcesses(t)[0].Args
	config, err := os.ReadFile(args[slices.Index(args, "--mcp-config")+1])
	require.NoError(t, err)
	server := gjson.GetBytes(config, "mcpServers.belay")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.Get("url").Str,
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	require.NoError(t, err)
	request.Header.Set("Authorization", server.Get("headers.Authorization").Str)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	reply, err := s.Try(request)
	require.NoError(t, err)

	schemas := map[string]json.RawMessage{}
	for _, tool := range reply.Expect(http.StatusOK).Field("result.tools").Array() {
		schemas[tool.Get("name").Str] = json.RawMessage(tool.Get("inputSchema").Raw)
	}
	require.NotEmpty(t, schemas)
	return event.JSON(schemas)
}

// asRoutes makes a route of each tool, so that tools are held to the same rules.
func asRoutes(tools []byte) []byte {
	paths := testkit.JSON{}
	for name, schema := range gjson.ParseBytes(tools).Map() {
		paths["/"+name] = testkit.JSON{"post": testkit.JSON{
			"requestBody": testkit.JSON{"content": testkit.JSON{"application/json": testkit.JSON{"schema": schema.Value()}}},
		}}
	}
	return event.JSON(testkit.JSON{"openapi": "3.1.0", "info": testkit.JSON{"title": "Tools", "version": "1"}, "paths": paths})
}

func TestNoReleasedToolCallBreaks(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		released, err := os.ReadFile(filepath.Join(release, "tools.json"))
		require.NoError(t, err)
		assert.Empty(t, breaks(t, asRoutes(released), asRoutes(toolsOf(t, ""))))

		for _, edit := range [][2]string{
			{`"stop_subagent"`, `"stop"`}, {`"role"`, `"part"`}, {`"integer"`, `"string"`}, {`"required":["prompt"`, `"required":["name","prompt"`},
		} {
			broken := bytes.ReplaceAll(released, []byte(edit[0]), []byte(edit[1]))
			assert.NotEmpty(t, breaks(t, asRoutes(released), asRoutes(broken)), "%s to %s is noticed", edit[0], edit[1])
		}
	})
}
