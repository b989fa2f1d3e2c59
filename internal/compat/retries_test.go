package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/testkit"
)

// scriptedProfile returns the profile of an agent that can honour every field of a run.
func scriptedProfile(t *testing.T) string {
	return fmt.Sprintf("[agents.scripted]\ndriver = 'claude'\ncommand = %q\n", testkit.ScriptedBinary(t))
}

// accepted is a request with a client's id, and the reply once it was done.
type accepted struct {
	Path    string
	Request json.RawMessage
	Reply   any
}

// sendWithIDs sends a message, a run and a batch with as few fields as can be, and each with every field.
func sendWithIDs(t *testing.T, s *testkit.Server, session, toolsURL string) (all []accepted) {
	spec := func(more testkit.JSON) testkit.JSON {
		fields := testkit.JSON{
			"prompt": `say {"fruit":"<quince> & café"}`, "name": "every field", "agent": "scripted", "worker": "local", "cwd": s.Dir + "/project", "model": "other",
			"system_prompt": "Be brief.", "permission_mode": "accept_edits", "allowed_tools": []string{"Read"},
			"json_schema": testkit.JSON{"type": "object"}, "isolated": true, "timeout": "90s", "retries": 1, "max_cost_usd": 2.5,
			"effort": "low", "copy": true, "worktree": false, "base": "main", "branch": "", "setup": "true", "data": testkit.JSON{"n": 1},
			"checks": []testkit.JSON{
				{"name": "file", "command": "test -s hidden", "files": testkit.JSON{"hidden": "{{n}}"}, "template": true, "timeout": "1m"},
				{"contains": "quince"},
			},
			"mcp_servers": testkit.JSON{
				"web":   testkit.JSON{"type": "http", "url": toolsURL, "headers": testkit.JSON{"X-Key": "made-up"}},
				"local": testkit.JSON{"command": "true", "args": []string{"-x"}, "env": testkit.JSON{"KEY": "made-up"}},
			},
		}
		maps.Copy(fields, more)
		return fields
	}
	messages, schemas := "/blocks/"+session+"/messages", s.Get("/openapi.json").Field("components.schemas")
	for _, c := range []struct {
		path, schema string // the request has every field of the schema, if one is named
		request      testkit.JSON
	}{
		{messages, "", testkit.JSON{"id": "few", "text": "say few"}},
		{messages, "NewMessage", testkit.JSON{"id": "all", "text": "say <all> & café", "mode": "queue",
			"not_before": "2020-01-01T00:00:00Z", "comments": false,
			"attachments": []testkit.JSON{{"name": "dot.gif", "media_type": "image/gif", "data": []byte("GIF89a")}}}},
		{"/runs", "", testkit.JSON{"id": "few", "agent": "demo", "prompt": "say few"}},
		{"/runs", "", testkit.JSON{"id": "zeros", "agent": "demo", "prompt": "say few", "allowed_tools": []string{}, "isolated": false, "retries": 0}},
		{"/runs", "NewRun", spec(testkit.JSON{"id": "all", "copy": false, "worktree": true, "branch": "graded"})},
		{"/batches", "", testkit.JSON{"id": "few", "items": []testkit.JSON{{"agent": "demo", "prompt": "say few"}}}},
		{"/batches", "NewBatch", testkit.JSON{"id": "all", "name": "every field", "concurrency": 2, "max_cost_usd": 7.5,
			"arms": []testkit.JSON{{"name": "only", "model": "third"}}, "repeats": 1,
			"defaults": spec(nil), "items": []testkit.JSON{spec(testkit.JSON{"key": "a"})}}},
	} {
		if c.schema != "" && *recordAs != "" {
			fields := slices.Collect(maps.Keys(schemas.Get(c.schema + ".properties").Map()))
			require.ElementsMatch(t, fields, slices.Collect(maps.Keys(c.request)), "add the new fields of %s here", c.schema)
		}
		sent := accepted{Path: c.path, Request: event.JSON(c.request)}
		s.Post(c.path+"?wait=done", c.request).Expect(http.StatusOK).Into(&sent.Reply)
		all = append(all, sent)
	}
	return all
}

// repeatRequests checks that each request gets its first reply, and that another under its id is refused.
func repeatRequests(t *testing.T, s *testkit.Server, all []accepted) {
	require.NotEmpty(t, all)
	for _, first := range all {
		var reply any
		s.Post(first.Path+"?wait=done", []byte(first.Request)).Expect(http.StatusOK).Into(&reply)
		assertHolds(t, first.Reply, reply, first.Path+" "+string(first.Request))

		other := bytes.ReplaceAll(first.Request, []byte(`"say `), []byte(`"say not `))
		s.Post(first.Path, other).Problem(http.StatusConflict)
	}
}

// A request is known again by a digest of these types' JSON. A new field that
// is written when it is empty would turn every released client's retry into a 409.
func TestANewFieldLeavesTheDigestsOfOldRequestsAlone(t *testing.T) {
	for _, c := range []struct {
		empty    any
		released string
	}{
		{runspec.Spec{}, `{}`},
		{runspec.Item{}, `{}`},
		{agent.MCPServer{}, `{}`},
		{event.Attachment{}, `{"name":"","media_type":"","url":"","bytes":0}`},
	} {
		encoded, err := json.Marshal(c.empty)
		require.NoError(t, err)
		assert.Equal(t, c.released, string(encoded), "give each new field of %T omitempty or omitzero", c.empty)
	}
}
