package compat

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

var (
	recordAs     = flag.String("record", "", "keep the record in testdata, under this name")
	recordBinary = flag.String("binary", "", "the absolute path of the binary to record (default: the working tree's)")
	recordSource = flag.String("source", "", "the source tree of that binary (default: the working tree)")
)

// everyAgent returns the names of the real CLIs, and of the demo.
func everyAgent() []string { return []string{"claude", "codex", "pi", "gemini", "demo"} }

// recorder writes the record of a release.
type recorder struct {
	folder   string
	memories string // a directory, to be archived
	agents   []string
}

// TestRecord writes a record. Without -record it only shows that the recorder
// works: it uses no agent but the demo, and keeps nothing.
func TestRecord(t *testing.T) {
	t.Parallel()
	r := recorder{folder: t.TempDir(), memories: t.TempDir(), agents: []string{"demo"}}
	kept := filepath.Join("testdata", *recordAs)
	if *recordAs != "" {
		require.NoDirExists(t, kept)
		require.Equal(t, *recordBinary == "", *recordSource == "", "-binary and -source go together")
		r.agents = everyAgent()
	}
	t.Run("parts", func(t *testing.T) {
		t.Run("crashed", r.recordCrash)
		t.Run("kept", r.recordKeptAgents)
		t.Run("interface", r.recordInterface)
	})
	writeZip(t, filepath.Join(r.folder, "memories.zip"), r.memories)
	if *recordAs != "" && !t.Failed() {
		require.NoError(t, os.CopyFS(kept, os.DirFS(r.folder)))
	}
}

func (r recorder) newServer(t *testing.T, archive string) (*testkit.Server, *mockmodel.Server) {
	s, model := serverInPlace(t, archive), mockmodel.Start(t)
	s.Program = *recordBinary
	config := scriptedProfile(t)
	if len(r.agents) > 1 {
		config += s.UseEveryCLI(model.URL)
		config += shortenPrompts(t, s)
	}
	s.Configure(config)
	return s, model
}

// shortenPrompts replaces the system prompts that the CLIs would write into the record.
// They are long, and Pi's says where it is installed. It returns more for the config file.
func shortenPrompts(t *testing.T, s *testkit.Server) string {
	prompt := filepath.Join(s.Home, ".pi", "agent", "SYSTEM.md")
	testkit.WriteFile(t, prompt, "You are a coding agent.")
	codex := filepath.Join(s.Home, ".codex", "config.toml")
	config, err := os.ReadFile(codex)
	require.NoError(t, err)
	testkit.WriteFile(t, codex, fmt.Sprintf("model_instructions_file = %q\n%s", prompt, config))
	return "[agents.claude]\nargs = ['--system-prompt', 'You are a coding agent.', '--tools', 'Bash', '--disable-slash-commands']\n"
}

func (r recorder) remember(t *testing.T, archive string, was *memories) {
	said, err := json.Marshal(was)
	require.NoError(t, err)
	testkit.WriteFile(t, filepath.Join(r.memories, archive+".json"), string(said))
}

func (r recorder) recordCrash(t *testing.T) {
	t.Parallel()
	s, model := r.newServer(t, "crashed")
	s.Start()
	was := newMemories()
	for _, agent := range r.agents {
		id := was.newBlock(s, agent, testkit.JSON{"agent": agent})
		require.Equal(t, event.StatusOK, s.Ask(id, script(agent, "say marmalade")).Status)
	}
	if len(r.agents) > 1 {
		adoptConversation(t, s, was)
	}
	finishWork(s, was)
	pauseBatch(t, s, was)
	makeWorkspaces(t, s, was)
	leaveTasks(t, s, was, model.URL)
	was.Accepted = sendWithIDs(t, s, was.newBlock(s, "retried", nil), model.URL)
	cutWithMessageQueued(t, s, was.newBlock(s, "held", nil))
	s.Restart()
	was.noteEverything(s)

	beginWork(t, s, was)
	s.Kill9()
	s.WaitNoProcesses()
	pack(t, s, filepath.Join(r.folder, "crashed.zip"), "repository", "project", "data/worktrees", "data/snapshots")
	r.remember(t, "crashed", was)
}

func adoptConversation(t *testing.T, s *testkit.Server, was *memories) {
	session := s.WriteTranscript(t, func(f *testkit.Transcript) {
		f.Prompt("What is for breakfast?")
		f.Command("ls pantry", "bread")
		f.Answer("marmalade")
	})
	was.newBlock(s, "adopted", testkit.JSON{"agent": "claude", "session_id": session.SessionID})
}

// finishWork leaves a session with a rule and a blob, its fork, a tree, a run and a batch.
func finishWork(s *testkit.Server, was *memories) {
	talk := was.newBlock(s, "talk", testkit.JSON{"meta": testkit.JSON{"ui:colour": "teal"}, "system_prompt": "Be brief."})
	asked := s.Send(talk, "run echo marmalade")
	s.Answer(talk, s.WaitRequest(talk).RequestID, "allow_always")
	s.WaitResult(talk, asked)
	s.Post("/blocks/"+talk+"/messages?wait=done", testkit.JSON{
		"text":        "look at this" + strings.Repeat(" large", 50_000),
		"attachments": []testkit.JSON{{"name": "dot.gif", "media_type": "image/gif", "data": []byte("GIF89a")}},
	}).Expect(http.StatusOK)
	was.Blob = *s.WaitEvent(talk, event.TypeUser, "look at this").Blob
	fork := was.create(s, "fork", "/blocks/"+was.IDs["demo"]+"/fork", testkit.JSON{})
	s.Patch("/blocks/"+fork, testkit.JSON{"archived": true}).Expect(http.StatusOK)

	lead := was.newBlock(s, "lead", testkit.JSON{"subagents": true})
	s.Send(lead, `call subagents {"tasks":[{"name":"middle","prompt":"delegate say marmalade","max_subagents_allowed":1}]}`)
	s.WaitSettled(lead)
	was.create(s, "run", "/runs?wait=done", testkit.JSON{"agent": "demo", "prompt": "say once"})
	was.create(s, "batch", "/batches?wait=done", demoBatch("say once", "fail"))
}

func demoBatch(prompts ...string) testkit.JSON {
	var items []testkit.JSON
	for _, prompt := range prompts {
		items = append(items, testkit.JSON{"prompt": prompt})
	}
	return testkit.JSON{"defaults": testkit.JSON{"agent": "demo"}, "concurrency": 1, "items": items}
}

// pauseBatch leaves a batch with one item done, and two queued.
func pauseBatch(t *testing.T, s *testkit.Server, was *memories) {
	gate := filepath.Join(s.Dir, "paused")
	path := "/batches/" + was.create(s, "paused batch", "/batches", demoBatch("wait "+gate, "say two", "say three"))
	testkit.WaitFor(t, "its first item", func() bool { return s.Get(path).Field("counts.running").Int() == 1 })
	s.Post(path+"/pause", nil).Expect(http.StatusOK)
	testkit.WriteFile(t, gate, "")
	testkit.WaitFor(t, "that item's end", func() bool { return s.Get(path).Field("counts.ok").Int() == 1 })
}

// cutWithMessageQueued leaves a session in its second turn, with "recall" in its queue.
func cutWithMessageQueued(t *testing.T, s *testkit.Server, id string) {
	s.Ask(id, "say marmalade")
	s.Send(id, testkit.Lines("say working", "hang"))
	s.WaitEvent(id, event.TypeText, "working")
	require.Equal(t, "queued", s.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "recall"}).Message().State)
}

// beginWork leaves work under way, for a crash to cut.
func beginWork(t *testing.T, s *testkit.Server, was *memories) {
	cut := was.newBlock(s, "cut", nil)
	cutWithMessageQueued(t, s, cut)

	asking := was.newBlock(s, "asking", nil)
	s.Send(asking, "run echo never")
	s.WaitRequest(asking)

	lead := was.newBlock(s, "cut lead", testkit.JSON{"subagents": true})
	s.Ask(lead, `call subagents {"tasks":[{"prompt":"say working\nhang"}]}`)
	child := s.Get("/blocks?parent_id=" + lead).Field("blocks.0.id").Str
	s.WaitEvent(child, event.TypeText, "working")
	was.IDs["cut subagent"] = child

	run := was.create(s, "cut run", "/runs", testkit.JSON{"agent": "demo", "prompt": testkit.Lines("say working", "hang")})
	s.WaitEvent(run, event.TypeText, "working")

	retrying := was.create(s, "retrying run", "/runs", testkit.JSON{"agent": "demo", "prompt": "fail rate_limited", "retries": 1})
	s.WaitBlock(retrying, "its wait", func(b testkit.Block) bool { return b.State == "queued" && b.Reason != nil && b.Reason.Until != nil })

	for _, id := range []string{cut, asking, lead, child, run, retrying} {
		was.noteLog(s, id)
	}
}

// recordKeptAgents kills the server with every agent in mid-turn. Those that need
// no person go on, and their output is in the worker's buffer when that is stopped.
func (r recorder) recordKeptAgents(t *testing.T) {
	t.Parallel()
	s, model := r.newServer(t, "kept")
	s.KeepAgents()
	s.Start()
	was := newMemories()
	for _, agent := range r.agents {
		startAsking(s, was, agent)
		startStreaming(s, was, agent)
	}
	for _, id := range was.IDs {
		was.noteLog(s, id)
	}
	s.Kill9()

	buffer := filepath.Join(s.DataDir, "worker", "jetstream")
	letStream(t, s, model)
	testkit.WaitFor(t, "the rest of each answer", func() bool { return len(filesWith(t, buffer, streamedLast)) == len(r.agents) })
	output, status := s.Run("worker", "stop")
	require.Zero(t, status, output)
	pack(t, s, filepath.Join(r.folder, "kept.zip"), "data/worker/jetstream", "data/worker/id")

	s.Start()
	for _, id := range was.IDs {
		was.Endings[id] = endingOf(s, id)
	}
	r.remember(t, "kept", was)
}

func (r recorder) recordInterface(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.Program = *recordBinary
	document, status := s.Run("openapi")
	require.Zero(t, status, document)
	testkit.WriteFile(t, filepath.Join(r.folder, "openapi.json"), string(event.JSON(json.RawMessage(document))))
	testkit.WriteFile(t, filepath.Join(r.folder, "belay.toml"), everyConfigKey(t, s))
	testkit.WriteFile(t, filepath.Join(r.folder, "tools.json"), string(toolsOf(t, *recordBinary)))
	if *recordAs != "" { // it is slow, and TestNothingThatWasReleasedIsGone shows that it works
		surface := surfaceOf(t, *recordBinary, cmp.Or(*recordSource, testkit.Root()))
		testkit.WriteFile(t, filepath.Join(r.folder, "surface.txt"), strings.Join(surface, "\n")+"\n")
	}
}
