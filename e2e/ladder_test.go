package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

const (
	recordTag = "<conversation-history>"
	// codeWordTurn has a prompt, a tool call, its result and an answer, which the model must all see again.
	codeWordTurn = "The code word is marzipan. [[sh echo tool-$((6*7)) ;; say Noted.]]"
)

func claudeProjects(s *testkit.Server) string { return filepath.Join(s.Home, ".claude", "projects") }

func claudeSessionFile(t *testing.T, s *testkit.Server, id string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(claudeProjects(s), "*", s.Block(id).SessionID()+".jsonl"))
	require.NoError(t, err)
	require.Len(t, found, 1)
	return found[0]
}

// askAllowing sends a message, allows whatever the agent asks, and expects the turn to end well.
func askAllowing(t *testing.T, s *testkit.Server, id, text string) {
	t.Helper()
	message := s.Send(id, text)
	for s.Get("/blocks/"+id+"?wait=true").Status == http.StatusAccepted {
		s.Answer(id, s.WaitRequest(id).RequestID, "allow")
	}
	result := s.WaitResult(id, message)
	require.Equal(t, event.StatusOK, result.Status, "%+v", result.Error)
}

// assertRealPast checks that the model was given codeWordTurn itself, once, and not a record of it.
func assertRealPast(t *testing.T, request mockmodel.Request) {
	t.Helper()
	assert.Equal(t, 1, request.Count("The code word is marzipan."))
	assert.Contains(t, request.Last(mockmodel.RoleToolCall), "echo tool-")
	assert.Contains(t, request.Last(mockmodel.RoleToolResult), "tool-42")
	assert.False(t, request.Contains(recordTag))
}

func assertDividers(t *testing.T, s *testkit.Server, id string, want ...event.Outcome) {
	t.Helper()
	assert.Equal(t, fmt.Sprint(want), fmt.Sprint(s.Events(id).Outcomes(event.TypeDivider)))
}

func assertNoBanner(t *testing.T, s *testkit.Server, id string) {
	t.Helper()
	b := s.Block(id)
	assert.False(t, b.ResumeFailed() || b.Interrupted(), "%v", b.Meta)
}

func TestAConversationThatTheCLIDeletedIsRestoredWhole(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	askAllowing(t, s, id, `[[call Agent {"description":"look","prompt":"Look around.","run_in_background":false} ;; say Back.]]`)
	askAllowing(t, s, id, codeWordTurn)
	session := s.Control(id, "stop").SessionID()
	subagentFiles := strings.TrimSuffix(claudeSessionFile(t, s, id), ".jsonl") + "/subagents/*.jsonl"
	subagents, _ := filepath.Glob(subagentFiles)
	require.Len(t, subagents, 1)
	subagent := testkit.ReadFile(t, subagents[0])
	before, calls := model.LastRequest(t), len(model.Requests())
	require.NoError(t, os.RemoveAll(claudeProjects(s)))

	socket := s.Dial("")
	message := s.Send(id, "What was the word?")
	socket.UntilBlock(id, "it to be reconnecting", func(b testkit.Block) bool {
		return b.ResumeFailed() && b.Reason != nil && b.Reason.Code == event.ReasonReconnecting
	})
	assert.Equal(t, event.StatusOK, s.WaitResult(id, message).Status)

	after := model.LastRequest(t)
	assert.Len(t, model.Requests(), calls+1)
	assertRealPast(t, after)
	assert.Equal(t, before.Parts, after.Parts[:len(before.Parts)])
	assert.Equal(t, 1, after.Count("What was the word?"))
	assertDividers(t, s, id, event.DividerResumed)
	assertNoBanner(t, s, id)
	assert.Equal(t, session, s.Block(id).SessionID())
	assert.Len(t, s.Events(id).OfType(event.TypeUser), 3)
	assert.Empty(t, s.Events(id).OfType(event.TypeStderr))
	assert.Equal(t, subagent, testkit.ReadFile(t, subagents[0]))
}

func TestADamagedSessionFileIsRepairedBeforeItIsResumed(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	askAllowing(t, s, id, codeWordTurn)
	file := claudeSessionFile(t, s, id)
	rewrite := func(change func([]byte) []byte) {
		s.Control(id, "stop")
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, change(data), 0o600))
	}

	var dividers []event.Outcome
	for i, damage := range []func(){
		func() { rewrite(func(data []byte) []byte { return bytes.Split(data, []byte("tool-42"))[0] }) },
		func() {
			rewrite(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("marzipan"), make([]byte, 8)) })
		},
		func() { // the live process begins a new file, with only the later turn
			s.Post("/blocks/"+id+"/sync", nil).Expect(http.StatusOK)
			require.NoError(t, os.Remove(file))
			s.Ask(id, "A later turn.")
			s.Control(id, "stop")
		},
	} {
		damage()
		require.Equal(t, event.StatusOK, s.Ask(id, fmt.Sprint("Question ", i)).Status)
		assert.Equal(t, 1, model.LastRequest(t).Count("The code word is marzipan."))
		assert.Contains(t, model.LastRequest(t).Last(mockmodel.RoleToolResult), "tool-42")
		dividers = append(dividers, event.DividerResumed)
		assertDividers(t, s, id, dividers...)
	}
	assert.Contains(t, model.LastRequest(t).Parts, mockmodel.Part{Role: mockmodel.RoleUser, Text: "A later turn."})
	assertNoBanner(t, s, id)
}

func TestWhatWasDeletedBeforeItCouldBeMirroredIsGivenAsARecord(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	id := s.NewBlock(nil)
	askAllowing(t, s, id, "The code word is marzipan.")
	askAllowing(t, s, id, "The second is nougat. [[sh until grep -rq nougat "+claudeProjects(s)+"; do sleep 0.02; done; rm -r "+claudeProjects(s)+" ;; say Gone.]]")
	s.Control(id, "stop")

	require.Equal(t, event.StatusOK, s.Ask(id, "Which words?").Status)
	request := model.LastRequest(t)
	assert.True(t, request.Contains("marzipan"))
	assert.True(t, request.Contains("The second is nougat."))

	records := request.Count(recordTag)
	s.Control(id, "stop")
	s.Ask(id, "And again?")
	assert.Equal(t, records, model.LastRequest(t).Count(recordTag), "a gap is filled only once")
}

// gatedClaude starts a server whose Claude Code first runs a shell script that the test can change.
func gatedClaude(t *testing.T) (s *testkit.Server, model *mockmodel.Server, onStart func(script string)) {
	model, s = mockmodel.Start(t), testkit.NewServer(t)
	command, hook := s.UseClaude(t, model.URL), filepath.Join(s.Dir, "on-start")
	require.NoError(t, os.Remove(command))
	testkit.WriteScript(t, command, fmt.Sprintf(`case "$*" in *stream-json*) . %s;; esac; exec %s "$@"`, hook, testkit.Tool(t, "claude")))
	onStart = func(script string) { testkit.WriteFile(t, hook, script) }
	onStart("")
	s.Start()
	return s, model, onStart
}

func TestStopWinsOnEveryRungAndTheNextMessageClimbsOn(t *testing.T) {
	t.Parallel()
	for name, rung := range map[string]struct {
		process   int  // the one that Stop meets, counted from the first that resumes
		unwritten bool // restoring fails
		adopted   bool // there is no past
		divider   event.Outcome
	}{
		"rejection": {process: 1, divider: event.DividerResumed},
		"restore":   {process: 2, divider: event.DividerResumed},
		"continue":  {process: 3, unwritten: true, divider: event.DividerContinued},
		"fresh":     {process: 2, adopted: true, divider: event.DividerFresh},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model, onStart := gatedClaude(t)
			var id string
			if rung.adopted {
				id = s.NewBlock(testkit.JSON{"session_id": uuid.NewString()})
			} else {
				id = s.NewBlock(nil)
				askAllowing(t, s, id, codeWordTurn)
				s.Control(id, "stop")
				require.NoError(t, os.RemoveAll(claudeProjects(s)))
			}
			script := fmt.Sprintf(`echo >> ~/starts; if [ $(wc -l < ~/starts) -eq %d ]; then echo $$ > ~/held; exec sleep 600; fi`, rung.process)
			if rung.unwritten {
				script += "; rm -rf " + claudeProjects(s)
			}
			onStart(script)
			calls := len(model.Requests())

			message := s.Send(id, "This one is stopped.")
			held := testkit.WaitForPIDFile(t, filepath.Join(s.Home, "held"))
			stopped := s.Control(id, "stop")
			assert.Equal(t, "idle", stopped.State)
			assert.Nil(t, stopped.Reason)
			assert.Zero(t, stopped.PID())
			assert.Equal(t, event.StatusCancelled, s.WaitResult(id, message).Status)
			assert.True(t, held.Reaped())
			assert.Empty(t, s.Processes())
			assert.Len(t, model.Requests(), calls)

			onStart("")
			require.Equal(t, event.StatusOK, s.Ask(id, "What was the word?").Status)
			request, dividers := model.LastRequest(t), s.Events(id).Outcomes(event.TypeDivider)
			assert.Len(t, model.Requests(), calls+1)
			assert.Equal(t, rung.divider, dividers[len(dividers)-1])
			assert.Equal(t, rung.unwritten, request.Contains(recordTag))
			if rung.adopted {
				assert.True(t, s.Block(id).ResumeFailed())
				return
			}
			assert.Equal(t, 1, request.Count("The code word is marzipan."))
			assertNoBanner(t, s, id)
		})
	}
}

func TestARestoreThatIsRejectedTooIsContinuedFromTheRecord(t *testing.T) {
	t.Parallel()
	s, model, onStart := gatedClaude(t)
	secret := filepath.Join(s.Dir, "secret.txt")
	testkit.WriteFile(t, secret, "the file's own words")
	id := s.NewBlock(nil)
	askAllowing(t, s, id, "The code word is marzipan. [[sh printf '@%s' "+secret+" ;; say Noted.]]")
	lost := s.Control(id, "stop").SessionID()
	onStart("echo >> ~/starts; rm -rf " + claudeProjects(s))

	require.Equal(t, event.StatusOK, s.Ask(id, "What was the word?").Status)
	prompt := model.LastRequest(t).Prompt()
	assert.True(t, strings.HasPrefix(prompt, recordTag) && strings.HasSuffix(prompt, "\n\nWhat was the word?"), prompt)
	assert.Contains(t, prompt, "marzipan")
	assert.Contains(t, prompt, "[Tool result]\n  @"+secret)
	assert.NotContains(t, string(model.LastRequest(t).Body), "the file's own words")
	assert.Len(t, testkit.ReadFile(t, s.Home, "starts"), 3, "each rung is tried once")
	assertDividers(t, s, id, event.DividerContinued)
	assertNoBanner(t, s, id)
	assert.NotEqual(t, lost, s.Block(id).SessionID())
	assert.Equal(t, "What was the word?", s.Events(id).Texts(event.TypeUser)[1])
}

func TestARecordWhosePromptWasCancelledIsGivenAgain(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	id := s.NewBlock(nil)
	s.Ask(id, "say marzipan")
	s.Control(id, "stop")
	s.OnResume(t, "err No conversation found with session ID: {id}", "exit 1")
	message := s.Send(id, testkit.Lines("touch "+filepath.Join(s.Dir, "begun"), "hang"))
	testkit.WaitForFile(t, filepath.Join(s.Dir, "begun"))
	s.Control(id, "cancel")
	require.Equal(t, event.StatusCancelled, s.WaitResult(id, message).Status)
	s.OnResume(t)

	s.Ask(id, "say first")
	s.Ask(id, "say second")
	processes := s.ScriptedProcesses(t)
	prompts := processes[len(processes)-1].Prompts
	require.Len(t, prompts, 2)
	assert.Contains(t, prompts[0], "marzipan")
	assert.Equal(t, "say second", prompts[1])
}

func TestAWorkingDirectoryThatHasGoneIsNoLostConversation(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	id := s.NewBlock(nil)
	s.Ask(id, "Hello.")
	session := s.Control(id, "stop").SessionID()
	moved := s.Work + "-moved"
	require.NoError(t, os.Rename(s.Work, moved))

	result := s.Ask(id, "Still there?")
	require.NotNil(t, result.Error)
	assert.Equal(t, event.CodeCwdMissing, result.Error.Code)
	assert.Contains(t, result.Error.Message, s.Work)

	s.Patch("/blocks/"+id, testkit.JSON{"cwd": moved}).Expect(http.StatusOK)
	assert.Equal(t, event.StatusOK, s.Ask(id, "And now?").Status)
	assert.Equal(t, session, s.Block(id).SessionID())
	assertDividers(t, s, id)
	assertNoBanner(t, s, id)
}

func TestSessionFilesAreFoundWhateverTheDirectoryIsCalled(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]func(*testing.T, *testkit.Server) string{
		"punctuation": func(t *testing.T, s *testkit.Server) string { s.Mkdir(t, "home/_a.b c"); return "~/_a.b c" },
		"link to non-ASCII": func(t *testing.T, s *testkit.Server) string {
			require.NoError(t, os.Symlink(s.Mkdir(t, "prøjekt 日本 🧗"), filepath.Join(s.Dir, "link")))
			return filepath.Join(s.Dir, "link")
		},
		"long": func(t *testing.T, s *testkit.Server) string { return s.Mkdir(t, strings.Repeat("long", 60)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := testkit.StartWithClaude(t)
			cwd := dir(t, s)
			id := s.NewBlock(testkit.JSON{"cwd": cwd})
			s.Ask(id, "The code word is marzipan.")
			session := s.Control(id, "stop").SessionID()
			file := claudeSessionFile(t, s, id)
			require.NoError(t, os.RemoveAll(claudeProjects(s)))

			s.Ask(id, "What was the word?")
			assert.Equal(t, 1, model.LastRequest(t).Count("marzipan"))
			assertDividers(t, s, id, event.DividerResumed)
			assert.Equal(t, file, claudeSessionFile(t, s, id))

			s.Delete("/blocks/" + id).Expect(http.StatusNoContent)
			assert.Equal(t, session, s.Get("/cli-sessions").Field("sessions.0.session_id").Str)
			adopted := s.NewBlock(testkit.JSON{"cwd": cwd, "session_id": session})
			assert.Equal(t, []string{"The code word is marzipan.", "What was the word?"}, s.Events(adopted).Texts(event.TypeUser))
		})
	}
}

func TestATornLineInAnAdoptedFileDoesNotHideWhatCameBeforeIt(t *testing.T) {
	t.Parallel()
	s, model := testkit.StartWithClaude(t)
	original := s.NewBlock(nil)
	askAllowing(t, s, original, codeWordTurn)
	askAllowing(t, s, original, "This line is torn.")
	askAllowing(t, s, original, "This one is whole.")
	session, path := s.Control(original, "stop").SessionID(), claudeSessionFile(t, s, original)
	s.Delete("/blocks/" + original).Expect(http.StatusNoContent)
	// The CLI mends a break by itself only between lines that are seconds apart.
	var torn strings.Builder
	year := `"timestamp":"1`
	for line := range strings.Lines(testkit.ReadFile(t, path)) {
		if before, _, found := strings.Cut(line, "is torn."); found && strings.Contains(before, `"type":"user"`) {
			line, year = before+"\n", `"timestamp":"2`
		}
		torn.WriteString(strings.ReplaceAll(line, `"timestamp":"2`, year))
	}
	testkit.WriteFile(t, path, torn.String())

	id := s.NewBlock(testkit.JSON{"session_id": session})
	askAllowing(t, s, id, "What was the word?")
	assertRealPast(t, model.LastRequest(t))
	assert.Equal(t, 1, model.LastRequest(t).Count("This one is whole."))
	assert.Contains(t, s.Events(id).Texts(event.TypeNotice)[0], "Skipped 1 line")
	assertNoBanner(t, s, id)
}
