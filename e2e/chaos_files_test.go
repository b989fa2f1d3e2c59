package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

// project is the person's repository in the crash test. It has a staged, an unstaged and an untracked change of theirs.
type project struct {
	*chaos
	dir    string
	theirs map[string]string // the files that no merge changes
}

func newProject(c *chaos) *project {
	p := &project{chaos: c, dir: c.s.NewRepository(c.t, "project")}
	setIdentity(c.t, c.s, p.dir)
	for name, content := range map[string]string{".gitignore": "ready\n", "left": "-1\n", "right": "-1\n"} {
		testkit.WriteFile(c.t, filepath.Join(p.dir, name), content)
	}
	p.git("add", ".")
	p.git("commit", "--message=Begin")
	for name, content := range map[string]string{"README": "edited\n", "staged": "staged\n", "note": "untracked\n"} {
		testkit.WriteFile(c.t, filepath.Join(p.dir, name), content)
	}
	p.git("add", "staged")
	p.theirs = testkit.Files(c.t, p.dir)
	delete(p.theirs, "left")
	delete(p.theirs, "right")
	return p
}

func (p *project) git(args ...string) string { return p.s.Git(p.t, p.dir, args...) }

// checkIntact checks that the checkout has its branch's files, the person's changes, and nothing else.
func (p *project) checkIntact() {
	testkit.WaitFor(p.t, "the last of git's locks", func() bool {
		return len(filesNamed(p.t, filepath.Join(p.dir, ".git"), "*.lock", "*.belay", "*_MSG", "MERGE_HEAD")) == 0
	})
	require.Equal(p.t, "## main\n M README\nA  staged\n?? note", p.git("--no-optional-locks", "status", "--porcelain", "--branch", "--ignored"))
	require.Subset(p.t, testkit.Files(p.t, p.dir), p.theirs)
	require.Empty(p.t, p.git("stash", "list"))
}

// landing is the story of a task: its worktree is set up, and its work is merged.
type landing struct {
	*project
	reached int // how many steps were acknowledged
	usage   event.Usage
}

func (l *landing) prepare() []string {
	l.reached = 0
	return []string{"worktree", "set-up", "merge", "merge", "delete"}
}

func (l *landing) play() {
	made, ok := l.post("worktree", "/blocks", testkit.JSON{
		"name": "landing", "cwd": l.dir, "worktree": true, "permission_mode": "bypass", "setup": "echo setting up; sleep 0.1; touch ready",
	})
	if !ok {
		return
	}
	path := "/blocks/" + made.Field("id").Str
	work := testkit.JSON{"text": fmt.Sprintf("run test -e ready && echo %d | tee left right", l.round)}
	l.reached = 1
	if _, ok := l.post("set-up", path+"/messages?wait=true", work); !ok {
		return
	}
	l.reached = 2
	if _, ok := l.post("merge", path+"/merge", nil); !ok {
		return
	}
	l.reached = 3
	if b, ok := l.step("look", http.MethodGet, path, nil); ok {
		l.usage = b.Block().Usage.Own
		if _, ok := l.step("delete", http.MethodDelete, path, nil); ok {
			l.reached = 4
		}
	}
}

func (l *landing) check() {
	l.checkIntact()
	work, base := fmt.Sprint(l.round), l.git("show", "main:left")
	require.Equal(l.t, base, l.git("show", "main:right"), "half of a merge is in the base")
	require.True(l.t, l.reached < 3 || base == work, "an acknowledged merge is gone")

	b, found := l.find("landing")
	if !found {
		require.Contains(l.t, []int{0, 3, 4}, l.reached, "an acknowledged block is gone")
		if l.reached > 0 {
			l.spent = l.spent.Plus(l.usage)
		}
		return
	}
	require.Less(l.t, l.reached, 4, "a deleted block is back")
	l.resume(b.ID)
	if len(l.s.Events(b.ID).OfType(event.TypeToolCall)) > 0 {
		require.FileExists(l.t, filepath.Join(b.Cwd, "ready"), "a turn ran before its set-up had ended")
	}
	if l.reached == 2 && base != work {
		l.s.Post("/blocks/"+b.ID+"/merge", nil).Expect(http.StatusOK)
		require.Equal(l.t, work, l.git("show", "main:right"))
	}
}

// rewinding is the story of a turn in the person's own checkout, which is rewound and brought back.
type rewinding struct {
	*project
	id            string
	before, after map[string]string // the files, around that turn
	reached       int
}

func (r *rewinding) prepare() []string {
	r.id, r.reached = r.s.NewBlock(testkit.JSON{"name": "rewinding", "cwd": r.dir, "permission_mode": "bypass"}), 0
	r.s.Ask(r.id, "say walnut")
	r.before = testkit.Files(r.t, r.dir)
	r.s.Ask(r.id, "run echo x > hazel; echo more >> README; rm note left")
	r.after = testkit.Files(r.t, r.dir)
	require.False(r.t, maps.Equal(r.before, r.after))
	return []string{"rewind", "rewind", "undo"}
}

func (r *rewinding) play() {
	if _, ok := r.post("rewind", "/blocks/"+r.id+"/rewind", testkit.JSON{"before_turn": 2}); !ok {
		return
	}
	r.reached = 1
	if _, ok := r.post("undo", "/blocks/"+r.id+"/rewind/undo", nil); ok {
		r.reached = 2
	}
}

func (r *rewinding) check() {
	r.s.WaitBlock(r.id, "the end of its rewind", func(b testkit.Block) bool { return b.Reason == nil })
	if r.s.Turns(r.id)[1].Rewound {
		require.Less(r.t, r.reached, 2, "an acknowledged undo is gone")
	} else {
		require.Equal(r.t, r.after, testkit.Files(r.t, r.dir), "part of a rewind stays")
		r.s.Post("/blocks/"+r.id+"/rewind", testkit.JSON{"before_turn": 2}).Expect(http.StatusOK)
	}
	require.Equal(r.t, r.before, testkit.Files(r.t, r.dir))
	require.Equal(r.t, "You have said:\n\n> say walnut", r.s.Ask(r.id, "recall").Text)
}

// grading is the story of a graded batch, whose trials work in copies and in worktrees of the project.
type grading struct {
	*project
	acknowledged bool
}

func (g *grading) prepare() []string { return []string{"trials"} }

func (g *grading) play() {
	var made testkit.Response
	made, g.acknowledged = g.post("batch", "/batches", testkit.JSON{
		"name": "graded", "concurrency": 2,
		"arms": []testkit.JSON{{"name": "copy", "copy": true}, {"name": "worktree", "worktree": true}},
		"defaults": testkit.JSON{
			"agent": "demo", "cwd": g.dir, "permission_mode": "bypass",
			"checks": []testkit.JSON{{"command": `test "$(cat answer)" = right`}}, // which fails if an attempt finds the file of another
		},
		"items": []testkit.JSON{{"prompt": "run echo right >> answer"}, {"prompt": "run echo wrong >> answer"}},
	})
	if g.acknowledged {
		g.step("trials", http.MethodGet, "/batches/"+made.Field("id").Str+"?wait=done", nil)
	}
}

func (g *grading) check() {
	batches := g.batches("graded")
	require.Len(g.t, batches, 1, "an acknowledged batch is gone")
	path := "/batches/" + batches[0]
	g.s.Get(path + "?wait=done").Expect(http.StatusOK)
	require.JSONEq(g.t, `[[2,1,0],[2,1,0]]`, g.s.Get(path+"/report").Field("arms.#.[trials,passes,ungraded]").Raw)
	g.s.WaitNoWorkspaces(g.dir)
	testkit.WaitFor(g.t, "the last copy to go", func() bool {
		copies, _ := os.ReadDir(filepath.Join(g.s.DataDir, "copies"))
		return len(copies) == 0
	})
}
