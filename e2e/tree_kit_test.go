package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// task asks for a subagent that may have some of its own.
func task(name, prompt string, allowed int) testkit.JSON {
	return testkit.JSON{"name": name, "prompt": prompt, "max_subagents_allowed": allowed}
}

func with(object testkit.JSON, key string, value any) testkit.JSON {
	object[key] = value
	return object
}

// toolCall is a command of the demo, and an action of the mock model.
func toolCall(tool string, input testkit.JSON) string {
	return "call " + tool + " " + string(event.JSON(input))
}

func delegating(tasks ...testkit.JSON) string {
	return toolCall("subagents", testkit.JSON{"tasks": tasks})
}

func newLead(s *testkit.Server) string { return s.NewBlock(testkit.JSON{"subagents": true}) }

func postTasks(s *testkit.Server, lead string, tasks ...testkit.JSON) testkit.Response {
	return s.Post("/blocks/"+lead+"/subagents", testkit.JSON{"tasks": tasks})
}

func startTasks(s *testkit.Server, lead string, tasks ...testkit.JSON) []testkit.Block {
	var reply struct{ Blocks []testkit.Block }
	postTasks(s, lead, tasks...).Expect(http.StatusCreated).Into(&reply)
	return reply.Blocks
}

func treeOf(s *testkit.Server, id string) []testkit.Block {
	var reply struct{ Blocks []testkit.Block }
	s.Get("/blocks/" + id + "/tree").Expect(http.StatusOK).Into(&reply)
	return reply.Blocks
}

// subagent waits until a tree has a subagent of this name, and returns its id.
func subagent(t *testing.T, s *testkit.Server, top, name string) (id string) {
	t.Helper()
	testkit.WaitFor(t, "the subagent "+name, func() bool {
		tree := treeOf(s, top)
		if i := slices.IndexFunc(tree, func(b testkit.Block) bool { return b.Name == name }); i >= 0 {
			id = tree[i].ID
		}
		return id != ""
	})
	return id
}

// heardFrom returns what a block's agent has been given from one sender.
func heardFrom(s *testkit.Server, id, sender string) (texts []string) {
	for _, ev := range s.Events(id).OfType(event.TypeUser) {
		if ev.From == sender {
			texts = append(texts, ev.Text.String())
		}
	}
	return texts
}

// completionOf returns the one message in which a lead heard of a subagent's end.
func completionOf(t *testing.T, s *testkit.Server, lead, name string) string {
	t.Helper()
	ends := slices.DeleteFunc(heardFrom(s, lead, name), func(text string) bool {
		return strings.Contains(text, "has not finished") || strings.Contains(text, "is still at work")
	})
	require.Len(t, ends, 1, "the completions from %s", name)
	return ends[0]
}

func statusesOf(s *testkit.Server, lead, name string) (statuses []event.Status) {
	for _, ev := range s.Events(lead).OfType(event.TypeSubagent) {
		if ev.Name == name {
			statuses = append(statuses, ev.Status)
		}
	}
	return statuses
}

// waitAtWork waits until each block's agent has begun a turn, and has saved its prompt:
// a crash before that leaves the message held, or has Resume send it again.
func waitAtWork(s *testkit.Server, ids ...string) {
	for _, id := range ids {
		s.WaitBlock(id, "its agent to work", func(b testkit.Block) bool {
			saved, _ := os.ReadFile(filepath.Join(s.Home, ".local", "state", "belay-demo", b.SessionID()+".jsonl"))
			return b.State == "running" && b.PID() != 0 && strings.Count(string(saved), `"type":"user"`) == len(s.Messages(id))
		})
	}
}

// newGate returns a file for an agent to wait for, and the means to make it.
func newGate(t *testing.T, s *testkit.Server, name string) (path string, open func()) {
	path = filepath.Join(s.Dir, "gate-"+name)
	return path, func() { testkit.WriteFile(t, path, "") }
}

func totalUsage(s *testkit.Server) (total event.Usage) {
	var report struct{ Total event.Usage }
	s.Get("/usage").Expect(http.StatusOK).Into(&report)
	return report.Total
}

func tokensOf(u event.Usage) [4]int64 {
	return [4]int64{u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens}
}
