package rewind_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/history"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/rewind"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/turn"
)

var nuts = []string{"walnut", "hazel", "cashew", "acorn"}

// threeTurns has each of a session's turns make a file, named as the first three nuts are.
func (s *server) threeTurns() string {
	id := s.newSession()
	for _, nut := range nuts[:3] {
		s.ask(id, "run echo x > "+nut)
	}
	return id
}

func (s *server) nutsOnDisk() []string { return among(s.sh("ls"), nuts...) }

func TestConversationAndFilesAreRewoundApartAndUndoneInTurn(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	assert.Equal(t, &turn.FileCounts{Files: 1, Additions: 1}, s.turns(id)[1].Changes)
	was, untouched := s.block(id), s.outline(id)

	planned, err := s.Rewinder.Rewind(t.Context(), id, rewind.RewindRequest{BeforeTurn: 2, DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, []rewind.RestoredFile{{Path: "cashew", Status: "deleted"}, {Path: "hazel", Status: "deleted"}}, planned.Files)
	assert.Equal(t, "run echo x > hazel", planned.Prompt)
	assert.Equal(t, untouched, s.outline(id))

	s.rewind(id, 3, onlyFiles)
	assert.Equal(t, nuts[:2], s.nutsOnDisk())
	assert.Equal(t, was.ActivePID(), s.block(id).ActivePID(), "the agent goes on")
	s.rewind(id, 2, onlyConversation)
	assert.Equal(t, nuts[:2], s.nutsOnDisk())
	assert.Equal(t, nuts[:1], s.remembers(id, nuts...))
	s.refused(id, 2, "turn_rewound")
	assert.Len(t, s.rewind(id, 1, everything).Files, 2)
	assert.Empty(t, s.nutsOnDisk())
	assert.Empty(t, s.block(id).SessionID())
	s.waitFor("its git summary to follow", func() bool { git := s.block(id).Git; return git != nil && git.Files == 0 })

	for range 3 {
		s.undo(id)
	}
	_, err = s.Rewinder.Undo(t.Context(), id)
	assert.ErrorContains(t, err, "no rewind to undo")
	assert.Equal(t, nuts[:3], s.nutsOnDisk())
	assert.Equal(t, was.Conversation(), s.block(id).Conversation())
	assert.Equal(t, nuts[:3], among(s.ask(id, "recall"), nuts...))

	s.rewind(id, 1, everything)
	assert.Equal(t, "You have said nothing before.", s.ask(id, "recall"))
	assert.EqualValues(t, 5, s.turns(id)[4].N)
}

func TestDroppedTurnsAreKeptMarkedAndNeverGivenToAModel(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	spent := s.block(id).Usage
	s.rewind(id, 2, everything)
	assert.Equal(t, spent, s.block(id).Usage)
	s.ask(id, "run echo x > acorn")
	b := s.block(id)

	var rewound []bool
	for _, each := range s.turns(id) {
		rewound = append(rewound, each.Rewound)
	}
	assert.Equal(t, []bool{false, true, true, false}, rewound)
	for word, dropped := range map[string]bool{"hazel": true, "walnut": false} {
		s.waitFor("the search", func() bool {
			hits, _, err := s.History.Search(t.Context(), history.SearchQuery{Text: word, Page: blocks.Page{Limit: 10}})
			return err == nil && len(hits) > 0 && hits[0].Rewound == dropped
		})
	}
	var lines, markdown strings.Builder
	require.NoError(t, errors.Join(s.History.ExportJSONL(&lines, b), s.History.ExportMarkdown(&markdown, b)))
	for line := range strings.Lines(lines.String()) {
		if found := among(line, nuts...); len(found) > 0 {
			assert.Equal(t, found[0] == "hazel" || found[0] == "cashew", gjson.Get(line, "rewound").Bool(), line)
		}
	}
	assert.Equal(t, 2, strings.Count(markdown.String(), "## User (rewound)"))
	assert.Contains(t, markdown.String(), "Conversation and files rewound to before turn 2")

	kept := []string{"walnut", "acorn"}
	for _, each := range []*blocks.Block{b, s.fork(id, engine.NewFork{}), s.fork(id, engine.NewFork{AfterTurn: 4})} {
		record, err := s.History.Continuation(t.Context(), each, each.LastSeq+1)
		require.NoError(t, err)
		assert.Equal(t, kept, among(record, nuts...))
		assert.Equal(t, kept, s.remembers(each.ID, nuts...))
		assert.True(t, s.turns(each.ID)[1].Rewound)
	}

	for n := range 3 {
		request := engine.NewFork{AfterTurn: int64(n + 1)}
		request.Worktree = true
		fork := s.fork(id, request)
		assert.Equal(t, nuts[:n+1], s.remembers(fork.ID, nuts...))
		assert.Equal(t, nuts[:n+1], among(s.sh("ls "+fork.Cwd), nuts...))
		assert.Len(t, s.turns(fork.ID), n+1)
		assert.False(t, s.turns(fork.ID)[n].Rewound)
	}

	s.rewind(id, 1, onlyConversation)
	s.ask(id, "say pecan")
	b = s.block(id)
	record, err := s.History.Continuation(t.Context(), b, b.LastSeq+1)
	require.NoError(t, err)
	assert.Equal(t, []string{"pecan"}, among(record, append([]string{"pecan"}, nuts...)...))
}

func TestAConversationWhoseMirrorIsGoneGoesOnFromARecordOfTheKeptTurns(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	_, err := s.Engine.Stop(t.Context(), id)
	require.NoError(t, err)
	require.NoError(t, os.Remove(filepath.Join(os.Getenv("HOME"), ".local/state/belay-demo", s.block(id).SessionID()+".jsonl")))
	require.NoError(t, s.Env.DB.Write(func(tx *db.Tx) error { return history.DiscardSession(tx, id, s.block(id).SessionID()) }))

	s.rewind(id, 2, everything)
	s.ask(id, "say on")
	assert.Equal(t, []string{"conversation-history", "walnut"}, s.remembers(id, append([]string{"conversation-history"}, nuts...)...))
}

func TestTurnsWithoutAPositionAreFoundByTheirPrompts(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	for _, prompt := range []string{"say walnut", "say again", "say hazel", "say again", "say cashew"} {
		s.ask(id, prompt)
	}
	fork := s.fork(id, engine.NewFork{}).ID
	assert.Equal(t, "not_recorded", s.turns(fork)[3].NoSnapshot.Code)
	assert.Contains(t, s.refused(fork, 4, "not_recorded").Detail, "turn 4")
	s.rewind(fork, 4, onlyConversation)
	assert.Equal(t, nuts[:2], s.remembers(fork, nuts...))
	s.rewind(fork, 2, onlyConversation)
	assert.Equal(t, nuts[:1], s.remembers(fork, append([]string{"again"}, nuts...)...))
	assert.Equal(t, nuts[:2], s.remembers(s.fork(fork, engine.NewFork{AfterTurn: 4}).ID, nuts...))
}

func TestATurnThatTheAgentBeganCanBeRewound(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	s.ask(id, "todo one", "timer 1ms", "say walnut")
	s.waitFor("its own turn", func() bool { turns := s.turns(id); return len(turns) == 2 && turns[1].Changes != nil })
	s.settle(id)
	own := s.block(id).Result.Text
	s.ask(id, "todo two, three", "run echo x > hazel")

	assert.Empty(t, s.rewind(id, 2, everything).Prompt)
	assert.Empty(t, s.nutsOnDisk())
	assert.Equal(t, nuts[:1], s.remembers(id, "walnut", own, "hazel"))
	assert.Len(t, s.block(id).Todos, 1)
}

func TestASharedCheckoutKeepsOthersWork(t *testing.T) {
	s := newServer(t)
	mine, theirs := s.newSession(), s.newSession()
	s.ask(mine, "run echo x > walnut; echo mine >> a.txt")
	s.ask(theirs, "run echo x > hazel; echo theirs >> a.txt")
	s.sh("echo note > cashew")
	assert.Equal(t, []string{"a.txt"}, s.refused(mine, 1, "conflict").Files)

	s.rewind(theirs, 1, onlyFiles)
	s.ask(theirs, "run echo x > hazel")
	s.rewind(mine, 1, everything)
	assert.Equal(t, []string{"hazel", "cashew"}, s.nutsOnDisk())
	assert.Empty(t, s.sh("git diff"))
}

func TestFilesWhoseAuthorCannotBeToldAreRefused(t *testing.T) {
	s := newServer(t)
	mine, theirs := s.newSession(), s.newSession()
	finish := s.hold(mine, "echo x > walnut")
	s.ask(theirs, "say I change nothing")
	finish()
	s.rewind(mine, 1, onlyFiles)

	finish = s.hold(mine, "echo x > walnut")
	s.refused(mine, 1, "block_busy")
	s.ask(theirs, "run echo x > hazel")
	s.ask(theirs, "run echo y > hazel")
	finish()
	var reads atomic.Int32
	s.onStep(func(_ context.Context, step string) error {
		if step == "before paths" {
			reads.Add(1)
		}
		return nil
	})
	assert.Equal(t, []string{"hazel"}, s.refused(mine, 2, "conflict").Files)
	assert.EqualValues(t, 2, reads.Load(), "each store is read once, however many of its turns overlap")
	require.NoError(t, s.Placer.Close()) // so that the trash waits
	require.NoError(t, s.Engine.Delete(t.Context(), theirs, ""))
	assert.Equal(t, []string{"hazel", "walnut"}, s.refused(mine, 2, "conflict").Files, "with the other's snapshots gone, all are in doubt")
	require.NoError(t, s.Env.Blocks.EmptyTrash(t.Context()))
	assert.Equal(t, []string{"hazel", "walnut"}, s.refused(mine, 2, "conflict").Files, "and with its turns gone too")

	finish = s.hold(mine, "echo x > cashew")
	var run oneshot.NewRun
	run.Agent, run.Cwd, run.PermissionMode = "demo", s.repo, "bypass"
	run.Prompt = "run echo x > acorn"
	runID, err := s.Runs.CreateRun(t.Context(), run)
	require.NoError(t, err)
	s.settle(runID)
	finish()
	assert.Equal(t, []string{"acorn", "cashew"}, s.refused(mine, 3, "conflict").Files, "a run has no snapshots")
	s.refused(runID, 1, "not_a_session")
}

func TestALeadsRewindTakesBackItsSubagentsWork(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	setting := new(delegate.Setting)
	require.NoError(t, setting.UnmarshalJSON([]byte("true")))
	_, err := s.Engine.Patch(t.Context(), id, engine.BlockPatch{Subagents: setting})
	require.NoError(t, err)
	s.ask(id, "run echo x > walnut")

	gate := filepath.Join(t.TempDir(), "gate")
	_, err = s.Trees.Spawn(t.Context(), id, delegate.Person, delegate.Tasks{Tasks: []delegate.Task{{Prompt: "run echo x > hazel\nwait " + gate}}})
	require.NoError(t, err)
	testkit.WaitForFile(t, s.repo+"/hazel")
	assert.Contains(t, s.refused(id, 1, "block_busy").Detail, "subagents")
	testkit.WriteFile(t, gate, "")
	s.settle(id)
	assert.Empty(t, s.rewind(id, 2, onlyConversation).Prompt, "the subagent's report was not the person's prompt")
	s.rewind(id, 1, everything)
	assert.Empty(t, s.nutsOnDisk())
}

func TestCommitsAndPullsStayAsTheyAre(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	s.sh("git clone -q . ../upstream; echo .env > .gitignore; echo key > .env")
	s.ask(id, "run echo x > walnut; echo > .gitignore; git add walnut; git commit -qm turn")
	s.sh("cd ../upstream; echo x > hazel; git add .; git commit -qm upstream; cd ../repo; git pull -q --no-rebase --no-edit ../upstream")
	s.ask(id, "run echo x > cashew")
	turns := s.turns(id)
	assert.Equal(t, []int{2, 1}, []int{turns[0].Changes.Files, turns[1].Changes.Files}, "neither has what was pulled, or what came into sight")

	const repository = "git for-each-ref; git stash list; cksum .git/index .git/HEAD"
	before := s.sh(repository)
	s.rewind(id, 1, everything)
	assert.Equal(t, before, s.sh(repository))
	assert.Equal(t, map[string]string{".env": "key\n", ".gitignore": ".env\n", "a.txt": s.sh("seq 9"), "hazel": "x\n"}, s.files())
}

func TestATurnGoesOnWithoutItsSnapshot(t *testing.T) {
	s := newServer(t, func(c *core.Config) { c.SnapshotWait = 200 * time.Millisecond })
	outside := s.sessionIn(t.TempDir())
	s.ask(outside, "say walnut")
	s.ask(outside, "say hazel")
	assert.Nil(t, s.turns(outside)[1].Changes)
	s.refused(outside, 2, "not_a_repository")
	s.rewind(outside, 2, onlyConversation)
	assert.Equal(t, nuts[:1], s.remembers(outside, nuts...))

	id := s.newSession()
	s.onStep(func(ctx context.Context, step string) error {
		if step == "before take" {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	s.ask(id, "run echo x > walnut")
	s.refused(id, 1, "snapshot_too_slow")
}

func TestAFailedSnapshotSaysWhyAndLaterTurnsCanBeRewound(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	s.ask(id, "run echo x > walnut; cp .git/index ../index; echo damaged > .git/index")
	assert.Contains(t, s.refused(id, 1, "snapshot_failed").Detail, "index")
	s.sh("cp ../index .git/index")
	s.ask(id, "run echo x > hazel")
	s.rewind(id, 2, everything)
	assert.Equal(t, nuts[:1], s.nutsOnDisk())
}

func TestSnapshotsHaveALimitAndGoWithTheirWorkspace(t *testing.T) {
	s := newServer(t, func(c *core.Config) { c.SnapshotLimit = 400 << 10 })
	id := s.newSession()
	for range 5 {
		s.ask(id, "run head -c 100000 /dev/urandom > noise")
	}
	s.waitFor("the oldest to go", func() bool { return s.turns(id)[0].NoSnapshot != nil })
	s.refused(id, 1, "snapshot_expired")
	s.rewind(id, 5, everything)

	require.NoError(t, s.Engine.Delete(t.Context(), id, ""))
	s.waitFor("the store to go", func() bool {
		left, _ := filepath.Glob(s.config.DataDir + "/snapshots/*")
		return len(left) == 0
	})
}

func TestTurnsAreListedByTheirEvents(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	all := s.turns(id)
	between := func(from, to int64) []turn.Turn {
		turns, _, err := s.Engine.Turns(t.Context(), id, turn.Query{Page: blocks.Page{Limit: 10}, FromSeq: from, ToSeq: to})
		require.NoError(t, err)
		return turns
	}
	assert.Equal(t, all[1:2], between(all[1].FirstSeq, all[1].LastSeq))
	assert.Equal(t, all[1:], between(all[1].LastSeq, all[2].FirstSeq))
	assert.Empty(t, between(all[2].LastSeq+1, 0))
}

func TestATurnThatACrashCutIsRewoundAndNotResumed(t *testing.T) {
	s := newServer(t)
	id := s.newSession()
	s.ask(id, "run echo x > walnut")
	s.hold(id, "echo x > hazel")
	s.crash()
	require.Equal(t, event.StatusInterrupted, s.block(id).Result.Status)

	s.rewind(id, 2, everything)
	assert.Equal(t, nuts[:1], s.nutsOnDisk())
	assert.False(t, s.block(id).Attention)
	resumed, err := s.Engine.Resume(t.Context(), id)
	require.NoError(t, err)
	assert.Nil(t, resumed)
	s.undo(id)
	assert.True(t, s.block(id).Meta.Flag(blocks.MetaInterrupted))
}

func TestAMessageThatComesDuringARewindWaitsForIt(t *testing.T) {
	s := newServer(t)
	id := s.threeTurns()
	s.onStep(func(_ context.Context, step string) error {
		if step == "before apply" {
			s.send(id, "recall")
		}
		return nil
	})
	s.rewind(id, 2, everything)
	s.settle(id)
	assert.Equal(t, nuts[:1], among(s.block(id).Result.Text, nuts...))
}
