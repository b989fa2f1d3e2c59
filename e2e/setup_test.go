package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func configureProject(t *testing.T, repository, toml string) {
	t.Helper()
	testkit.WriteFile(t, filepath.Join(repository, ".belay", "config.toml"), toml)
}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	return strings.TrimSpace(testkit.ReadFile(t, path...))
}

// onBothHosts runs a story on the server's own machine, and on a worker.
func onBothHosts(t *testing.T, story func(t *testing.T, s *testkit.Server, worker, repository string)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		s := testkit.StartServer(t)
		story(t, s, "", s.NewRepository(t, "app"))
	})
	t.Run("worker", func(t *testing.T) {
		t.Parallel()
		s := testkit.StartServer(t, "--cluster-listen", "127.0.0.1:0")
		s.Args = []string{"--cluster-listen", s.ClusterAddress()} // so that the worker finds it after a restart
		w := s.NewWorker("box")
		w.Start()
		story(t, s, w.Name, w.NewRepository(t, "app"))
	})
}

func TestAProjectsCommandsRunOnlyOnceTheyAreApproved(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *testkit.Server, worker, repository string) {
		const teardown = `teardown = 'echo $WORKSPACE_PORT >>"$WORKSPACE_SOURCE/../torn-down"'`
		configureProject(t, repository, `setup = 'cat .env; echo $WORKSPACE_PORT >../port-${PWD##*-}'`+"\n"+teardown)
		testkit.WriteFile(t, filepath.Join(repository, ".git/info/exclude"), ".env\n")
		testkit.WriteFile(t, filepath.Join(repository, ".worktreeinclude"), ".env\n")
		testkit.WriteFile(t, filepath.Join(repository, ".env"), "KEY=local\n")
		settings := testkit.JSON{"cwd": repository, "worker": worker, "worktree": true, "permission_mode": "bypass"}
		begin := func(prompt string) (b testkit.Block, messageID string, request event.Event) {
			b = s.Block(s.NewBlock(settings))
			return b, s.Send(b.ID, prompt), s.WaitRequest(b.ID)
		}

		run := s.Post("/runs?wait=done", testkit.JSON{"cwd": repository, "worker": worker, "worktree": true, "agent": "demo", "prompt": "say hi"}).Block()
		assert.Equal(t, event.CodeSetupFailed, run.Result.Error.Code)
		assert.Contains(t, run.Result.Error.Message, "belay approve -C "+repository)
		s.Delete("/blocks/" + run.ID).Expect(http.StatusNoContent)
		assert.NoFileExists(t, filepath.Join(repository, "../torn-down"))

		first, firstMessage, request := begin(`run echo $WORKSPACE_PORT $WORKSPACE_SOURCE >../agent`)
		second, secondMessage, _ := begin("say second")
		assert.Contains(t, request.Subject, "setup: cat .env;")
		assert.Contains(t, request.Subject, "teardown: echo")
		assert.NoFileExists(t, filepath.Join(first.Cwd, "../port-"+first.ID))
		s.Answer(first.ID, request.RequestID, "allow")
		assert.Equal(t, event.StatusOK, s.WaitResult(first.ID, firstMessage).Status)
		assert.Equal(t, "second", s.WaitResult(second.ID, secondMessage).Text, "one approval serves both")
		port := textOf(t, first.Cwd, "../port-"+first.ID)
		assert.Equal(t, port+" "+repository, textOf(t, first.Cwd, "../agent"))
		assert.Contains(t, s.Events(first.ID).Texts(event.TypeStderr), "KEY=local")

		configureProject(t, repository, "setup = 'touch changed'\n"+teardown)
		third, thirdMessage, request := begin("say third")
		s.Answer(third.ID, request.RequestID, "deny")
		assert.Equal(t, "third", s.WaitResult(third.ID, thirdMessage).Text)
		assert.NoFileExists(t, filepath.Join(third.Cwd, "changed"))
		stale := testkit.JSON{"cwd": repository, "worker": worker, "digest": "0"}
		assert.Equal(t, "commands_changed", s.Post("/setup/approve", stale).Problem(http.StatusConflict).Code)

		s.Delete("/blocks/" + first.ID).Expect(http.StatusNoContent)
		s.Delete("/blocks/" + second.ID + "?worktree=keep").Expect(http.StatusNoContent)
		assert.Equal(t, port, textOf(t, repository, "../torn-down"), "a worktree that is kept is not torn down")
		assert.NoDirExists(t, first.Cwd)

		rule := s.Get("/rules").Field(`rules.#(rule%"teardown: *").id`).Str
		s.Delete("/rules/" + rule).Expect(http.StatusNoContent)
		s.Delete("/blocks/" + third.ID).Expect(http.StatusNoContent)
		assert.Equal(t, port, textOf(t, repository, "../torn-down"), "an approval can be taken back")
	})
}

func TestASlowSetupShowsItselfAndOutlivesNeitherAStopNorACrash(t *testing.T) {
	onBothHosts(t, func(t *testing.T, s *testkit.Server, worker, repository string) {
		b := s.Block(s.NewBlock(testkit.JSON{"cwd": repository, "worker": worker, "worktree": true,
			"setup": `test -e again && exit; sleep 600 & echo $! >pid; echo installing; wait`}))
		started := func() testkit.Process {
			process := testkit.WaitForPIDFile(t, filepath.Join(b.Cwd, "pid"))
			require.NoError(t, os.Remove(filepath.Join(b.Cwd, "pid")))
			return process
		}

		stoppedMessage := s.Send(b.ID, "say never")
		process := started()
		s.WaitEvent(b.ID, event.TypeStderr, "installing")
		assert.Equal(t, event.ReasonSettingUp, s.Block(b.ID).Reason.Code)
		stopped := s.Control(b.ID, "stop")
		testkit.WaitGone(t, process)
		assert.Nil(t, stopped.Reason)
		assert.Equal(t, event.StatusCancelled, s.WaitResult(b.ID, stoppedMessage).Status)

		message := s.Send(b.ID, "say at last")
		process = started()
		s.Kill9()
		testkit.WriteFile(t, filepath.Join(b.Cwd, "again"), "")
		s.Start()
		testkit.WaitGone(t, process)
		assert.Equal(t, "at last", s.WaitResult(b.ID, message).Text)
	})
}

func TestAFailedSetupKeepsTheMessageAndCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	repository := s.NewRepository(t, "app")
	configureProject(t, repository, "\nsetpu = 'make'")
	id := s.NewBlock(testkit.JSON{"cwd": repository, "worktree": true})
	sent := s.Post("/blocks/"+id+"/messages?wait=true", testkit.JSON{"text": "say kept"})
	assert.Equal(t, "held", sent.Field("state").Str)
	assert.Equal(t, event.CodeSetupFailed, sent.Field("reason.code").Str)
	assert.Contains(t, sent.Field("reason.message").Str, "config.toml: line 2: the only settings are setup and teardown: setpu")

	configureProject(t, repository, `setup = 'seq 100000; echo no such package >&2; test -e fixed'`)
	assert.Contains(t, stderrOf(t, s, 4, "approve", "-C", repository), "setup: seq")
	stderrOf(t, s, 0, "approve", "-C", repository, "--yes")
	s.Post("/blocks/"+id+"/resume", nil)
	failed := s.WaitBlock(id, "a second failure", func(b testkit.Block) bool {
		return b.Reason != nil && strings.Contains(b.Reason.Message, "exited with code 1")
	})
	assert.True(t, failed.Attention)
	assert.True(t, strings.HasSuffix(failed.Result.Error.Message, "100000\nno such package"), failed.Result.Error.Message)
	assert.Less(t, len(strings.Join(s.Events(id).Texts(event.TypeStderr), "")), 257<<10)

	testkit.WriteFile(t, filepath.Join(failed.Cwd, "fixed"), "")
	s.Post("/blocks/"+id+"/resume", nil)
	assert.Equal(t, "kept", s.WaitResult(id, sent.Field("id").Str).Text)
	require.NoError(t, os.Remove(filepath.Join(failed.Cwd, "fixed")))
	assert.Equal(t, "once", s.Ask(id, "say once").Text)
	s.Post("/blocks/"+id+"/setup/skip", nil).Problem(http.StatusConflict)

	plain := s.NewBlock(testkit.JSON{"setup": "false"})
	sent = s.Post("/blocks/"+plain+"/messages?wait=true", testkit.JSON{"text": "say anyway"})
	s.Post("/blocks/"+plain+"/setup/skip", nil).Expect(http.StatusOK)
	assert.Equal(t, "anyway", s.WaitResult(plain, sent.Field("id").Str).Text)
}
