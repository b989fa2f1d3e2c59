package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// script returns a prompt that plays the mock model's say and sh, in the demo's words if need be.
func script(agent string, actions ...string) string {
	if agent != "demo" {
		return mockmodel.Script(actions...)
	}
	return strings.ReplaceAll("\n"+testkit.Lines(actions...), "\nsh ", "\nrun ")
}

// startAsking leaves a session in its second turn, with an open request.
// If that is allowed, it adds a line to the file that has the agent's name, and says "Done.".
func startAsking(s *testkit.Server, was *memories, agent string) string {
	id := was.newBlock(s, agent+" asking", testkit.JSON{"agent": agent, "system_prompt": "Be brief."})
	s.Ask(id, script(agent, "say marmalade"))
	s.Send(id, script(agent, "say Before.", "sh echo ran | tee -a "+agent, "say Done."))
	s.WaitRequest(id)
	return id
}

// streamedLast ends the answer of startStreaming. No prompt holds it.
const streamedLast = "xxxxxxxx"

// startStreaming leaves a session in the middle of its answer, until letStream.
func startStreaming(s *testkit.Server, was *memories, agent string) string {
	id := was.newBlock(s, agent+" streaming", testkit.JSON{"agent": agent})
	if agent == "demo" {
		s.Patch("/blocks/"+id, testkit.JSON{"permission_mode": "bypass"})
		s.Send(id, testkit.Lines("say One two three", "wait "+filepath.Join(s.Dir, "stream"), "run echo 12345678 | tr 1-8 x"))
		s.WaitEvent(id, event.TypeText, "One two three")
		return id
	}
	socket := s.Dial("block_id=" + id)
	s.Send(id, mockmodel.Script("say One two three", "gate stream", "big 8"))
	socket.UntilDraft("One two three")
	return id
}

func letStream(t *testing.T, s *testkit.Server, model *mockmodel.Server) {
	model.Open("stream")
	testkit.WriteFile(t, filepath.Join(s.Dir, "stream"), "")
}
