package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 20, "how often the crash test kills the server")
	chaosSeed   = flag.Uint64("chaos.seed", 0, "the seed of the crash test's load, and of its moments (default: a new one)")
)

// A story is some work that a round's kill may cut anywhere.
type story interface {
	// prepare runs before any story plays. It returns the steps during which the kill may come.
	prepare() (steps []string)
	// play is a client. It ends when it has finished, or the server has died.
	play()
	// check runs after the restart. It looks for all that was acknowledged, and takes up what was cut, as a person would.
	check()
}

// chaos is a server that is killed again and again. Each round plays the conversations and
// one other story, and the kill comes at a random moment in one of that story's steps.
type chaos struct {
	t        *testing.T
	s        *testkit.Server
	receiver *receiver
	random   *rand.Rand // not for play, whose order is not the seed's
	round    int
	keeping  bool // the server has --keep-agents

	veteran string      // a session that lives through fifty rounds, and loses the CLI's files now and then
	spent   event.Usage // by the blocks of earlier rounds, which are deleted

	target string // this round's step
	light  func() // lights the fuse

	mu   sync.Mutex
	took map[string]time.Duration // by each step, when it last ended
	cut  map[string]int           // how often a kill met each step, or kind of turn
}

func TestKillingTheServerAtRandomLosesNothing(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*chaosSeed, rand.Uint64())
	fmt.Printf("The crash test has -chaos.seed %d\n", seed) // t.Log's would be lost if the test timed out
	c := &chaos{
		t: t, s: testkit.NewServer(t, "--max-agents", "6"), random: rand.New(rand.NewPCG(seed, 0)),
		took: map[string]time.Duration{}, cut: map[string]int{},
	}
	c.s.Configure("[agents." + limitedAgent + "]\ndriver = 'demo'\n")
	c.s.KeepAgents()
	c.keeping = true
	c.s.Start()
	c.receiver = addReceiver(t, c.s)
	c.receiver.up.Store(true)
	project := newProject(c)

	talk := &conversations{chaos: c}
	others := []story{talk, &landing{project: project}, &rewinding{project: project}, &waiting{chaos: c}, &grading{project: project}}
	for c.round = range *chaosRounds {
		c.keepAgents(c.round/len(others)%2 == 0)
		stories := slices.Compact([]story{talk, others[c.round%len(others)]})
		c.playAndKill(stories)
		if !c.keeping {
			c.s.WaitNoProcesses()
		}
		c.s.Start()
		for _, each := range stories {
			each.check()
		}
		c.checkEveryBlock()
		c.checkTheLedger()
		c.checkNotifications()
		c.checkIntegrity()
		c.clear()
		project.checkIntact()
		c.s.WaitNoWorkspaces(project.dir)
		require.False(t, t.Failed(), "round %d", c.round)
	}
	t.Logf("in %d rounds, cut: %v", *chaosRounds, c.cut)
	require.NotEmpty(t, c.cut, "no kill met any work")
}

// keepAgents starts the server again, with or without that flag, unless it is so already.
func (c *chaos) keepAgents(keeping bool) {
	if keeping == c.keeping {
		return
	}
	c.keeping = keeping
	if c.s.Args = slices.DeleteFunc(c.s.Args, func(arg string) bool { return arg == "--keep-agents" }); keeping {
		c.s.Args = append(c.s.Args, "--keep-agents")
	}
	c.s.Restart()
}

func (c *chaos) playAndKill(stories []story) {
	var steps []string
	for _, each := range stories {
		steps = each.prepare()
	}
	lit := make(chan struct{})
	c.target, c.light = steps[c.random.IntN(len(steps))], sync.OnceFunc(func() { close(lit) })
	fuse := time.Duration(c.random.Int64N(int64(cmp.Or(c.took[c.target], 50*time.Millisecond))))

	var clients sync.WaitGroup
	for _, each := range stories {
		clients.Go(each.play)
	}
	select {
	case <-lit:
	case <-time.After(testkit.Patience):
		c.t.Errorf("round %d never came to the step %q", c.round, c.target)
	}
	<-time.After(fuse)
	c.s.Kill9()
	clients.Wait()
}

// step sends a story's request, and reports whether the server acknowledged it. Once that is dead, it does not.
func (c *chaos) step(name, method, path string, body any) (testkit.Response, bool) {
	if name == c.target {
		c.light()
	}
	began := time.Now()
	reply, err := c.s.Try(c.s.NewRequest(method, path, body))
	if err == nil && reply.Status >= 300 {
		c.t.Errorf("round %d: %s %s: %s", c.round, method, path, reply.Body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.took[name] = time.Since(began)
	} else {
		c.took[name] = max(c.took[name], 2*time.Since(began)) // so that later kills reach its end
		c.cut[name]++
	}
	return reply, err == nil && reply.Status < 300
}

// post is a step that is a POST.
func (c *chaos) post(name, path string, body any) (testkit.Response, bool) {
	return c.step(name, http.MethodPost, path, body)
}

// resume takes a session up, and waits for it. One that is stuck fails here.
func (c *chaos) resume(id string) testkit.Block {
	if c.s.Block(id).Interrupted() {
		require.Less(c.t, c.s.Post("/blocks/"+id+"/resume", nil).Status, 300)
	}
	return c.s.WaitSettled(id)
}

func (c *chaos) list(query string) []testkit.Block {
	var page struct{ Blocks []testkit.Block }
	c.s.Get("/blocks?limit=1000&" + query).Expect(http.StatusOK).Into(&page)
	return page.Blocks
}

// find returns the block of a name. Its making may not have been acknowledged.
func (c *chaos) find(name string) (testkit.Block, bool) {
	for _, b := range c.list("") {
		if b.Name == name {
			return b, true
		}
	}
	return testkit.Block{}, false
}

// batches returns the ids of those of a name, or of all.
func (c *chaos) batches(name string) (ids []string) {
	for _, batch := range c.s.Get("/batches").Field("batches").Array() {
		if name == "" || batch.Get("name").Str == name {
			ids = append(ids, batch.Get("id").Str)
		}
	}
	return ids
}

// clear deletes the round's blocks, so that the next kill may also meet the emptying of the trash.
func (c *chaos) clear() {
	c.s.Control(c.veteran, "stop")
	if c.round%50 == 49 {
		c.veteran = ""
	}
	for _, b := range c.list("parent_id=none") {
		if b.ID != c.veteran {
			c.spent = c.spent.Plus(b.Usage.Subtree)
			c.s.Delete("/blocks/" + b.ID + "?worktree=discard").Expect(http.StatusNoContent)
		}
	}
	for _, batch := range c.batches("") {
		for _, item := range c.list("batch_id=" + batch) {
			c.spent = c.spent.Plus(item.Usage.Own)
		}
		c.s.Delete("/batches/" + batch).Expect(http.StatusNoContent)
	}
}
