package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 20, "how often the crash test kills the server")
	chaosSeed   = flag.Uint64("chaos.seed", 0, "the seed of the crash test's load, and of its moments (default: a new one)")
)

// chaos is a server that is killed again and again, and what its clients were told.
type chaos struct {
	t      *testing.T
	s      *testkit.Server
	random *rand.Rand
	// veteran is a session that lives through fifty rounds, and loses the CLI's files now and then.
	veteran string
	spent   event.Usage // by the blocks of earlier rounds, which are deleted
	cut     map[string]int

	lead     string
	sessions []string
	batch    string

	mu           sync.Mutex
	acknowledged map[string][]string // message ids, by block
	seen         map[string]testkit.Events
}

func TestKillingTheServerAtRandomLosesNothing(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*chaosSeed, rand.Uint64())
	fmt.Printf("The crash test has -chaos.seed %d\n", seed) // t.Log's would be lost if the test timed out
	c := &chaos{t: t, s: testkit.StartUnderLoad(t, "--max-agents", "5"), random: rand.New(rand.NewPCG(seed, 0)), cut: map[string]int{"run": 0}}
	for round := range *chaosRounds {
		c.prepare(round)
		c.loadAndKill(round)
		c.s.WaitNoProcesses()
		c.s.Start()
		c.checkAfterRestart()
		c.finishTheWork()
		c.checkTheLedger()
		c.checkIntegrity()
		c.clear(round)
	}
	t.Logf("in %d rounds, cut: %v", *chaosRounds, c.cut)
	require.Positive(t, slices.Max(slices.Collect(maps.Values(c.cut))), "no kill met any work")
}

func (c *chaos) prepare(round int) {
	c.acknowledged, c.seen, c.batch = map[string][]string{}, map[string]testkit.Events{}, ""
	if c.veteran == "" {
		c.veteran = c.s.NewBlock(testkit.JSON{"name": "veteran"})
	}
	if round%3 == 2 {
		require.NoError(c.t, os.RemoveAll(filepath.Join(c.s.Home, ".local", "state", "belay-demo")))
	}
	c.lead = c.s.NewBlock(testkit.JSON{"name": "lead", "subagents": true})
	c.sessions = []string{
		c.veteran, c.lead,
		c.s.NewBlock(testkit.JSON{"name": "plain"}),
		c.s.NewBlock(testkit.JSON{"name": "rejected", "session_id": uuid.NewString()}),
	}
}

func (c *chaos) prompt() string {
	return testkit.Lines("think a little", fmt.Sprintf("wait %dms", c.random.IntN(40)), "say a few words in a row")
}

// post reports whether the server acknowledged a request. Once it is dead, it does not.
func (c *chaos) post(path string, body any) (testkit.Response, bool) {
	reply, err := c.s.Try(c.s.NewRequest(http.MethodPost, path, body))
	if err == nil && reply.Status >= 300 {
		c.t.Errorf("POST %s: %s", path, reply.Body)
	}
	return reply, err == nil && reply.Status < 300
}

// loadAndKill kills the server a random moment after a client has seen a random number of events.
func (c *chaos) loadAndKill(round int) {
	socket := c.s.Dial("")
	for _, id := range c.sessions {
		socket.Send(testkit.JSON{"type": "subscribe", "block_id": id, "after": c.s.Block(id).LastSeq})
	}
	var clients sync.WaitGroup
	fuse, lit := 1+c.random.IntN(45), make(chan struct{})
	clients.Go(func() { c.watch(socket, fuse, sync.OnceFunc(func() { close(lit) })) })

	for _, id := range c.sessions {
		texts := []string{c.prompt(), c.prompt(), c.prompt()}
		if id == c.lead {
			texts[0] = testkit.Lines("delegate wait 30ms", "delegate delegate say deep", "delegate say shallow")
		}
		clients.Go(func() {
			for i, text := range texts {
				messageID := fmt.Sprint(round, "-", i)
				if _, ok := c.post("/blocks/"+id+"/messages", testkit.JSON{"id": messageID, "text": text}); ok {
					c.mu.Lock()
					c.acknowledged[id] = append(c.acknowledged[id], messageID)
					c.mu.Unlock()
				}
			}
		})
	}
	batch := batchRequest(c.s, testkit.JSON{"concurrency": 2, "defaults": testkit.JSON{"agent": "demo", "cwd": c.s.Work}},
		c.prompt(), c.prompt(), c.prompt(), c.prompt(), c.prompt(), c.prompt())
	clients.Go(func() {
		if reply, ok := c.post("/batches", batch); ok {
			c.batch = reply.Field("id").Str
		}
	})

	select {
	case <-lit:
	case <-time.After(testkit.Patience):
		c.t.Errorf("the load stopped before %d events", fuse)
	}
	<-time.After(time.Duration(c.random.IntN(20_000)) * time.Microsecond) // or every kill would come just after a commit
	c.s.Kill9()
	clients.Wait()
}

func (c *chaos) watch(socket *testkit.Socket, fuse int, light func()) {
	defer light()
	for {
		var frame testkit.Frame
		if _, data, err := socket.Conn.Read(c.t.Context()); err != nil || json.Unmarshal(data, &frame) != nil {
			return
		}
		if len(frame.Events) > 0 {
			c.seen[frame.BlockID] = append(c.seen[frame.BlockID], frame.Events...)
		}
		if fuse -= len(frame.Events); fuse <= 0 {
			light()
		}
	}
}

func (c *chaos) list(query string) []testkit.Block {
	var page struct{ Blocks []testkit.Block }
	c.s.Get("/blocks?limit=1000&" + query).Expect(http.StatusOK).Into(&page)
	return page.Blocks
}

func (c *chaos) checkAfterRestart() {
	for _, id := range c.sessions {
		stored := c.s.Events(id)
		for _, ev := range c.seen[id] {
			require.LessOrEqual(c.t, int(ev.Seq), len(stored), "an event that a client saw is gone")
			require.Equal(c.t, ev, stored[ev.Seq-1])
		}
		for _, messageID := range c.acknowledged[id] {
			c.s.Get("/blocks/" + id + "/messages/" + messageID).Expect(http.StatusOK)
		}
	}
	for _, b := range c.list("") {
		if b.Interrupted() {
			require.Equal(c.t, "idle", b.State, "an interrupted block runs unasked")
		}
		if b.Result != nil && b.Result.Status == event.StatusInterrupted {
			c.cut[map[bool]string{true: b.Name, false: "subagent"}[b.ParentID == ""]]++
		}
	}
}

// finishTheWork resumes everything, as a person would. Whatever is stuck fails here.
func (c *chaos) finishTheWork() {
	for _, id := range c.sessions {
		require.Less(c.t, c.s.Post("/blocks/"+id+"/resume", nil).Status, 300)
	}
	for _, id := range c.sessions {
		c.s.WaitSettled(id)
	}
	batches := c.s.Get("/batches").Field("batches.#.id").Array()
	require.True(c.t, c.batch == "" || len(batches) == 1, "an acknowledged batch is gone")
	for _, batch := range batches {
		counts := c.s.Get("/batches/" + batch.Str + "?wait=done").Expect(http.StatusOK).Field("counts")
		require.EqualValues(c.t, 6, counts.Get("ok").Int()+counts.Get("interrupted").Int(), counts.Raw)
		c.cut["run"] += int(counts.Get("interrupted").Int())
		require.Contains(c.t, []string{"", batch.Str}, c.batch)
		c.batch = batch.Str
	}
	if c.batch != "" {
		for _, item := range c.list("batch_id=" + c.batch) {
			require.Equal(c.t, "done", item.State)
			require.LessOrEqual(c.t, len(c.s.Events(item.ID).OfType(event.TypeUser)), 1, "an item ran twice")
		}
	}

	for _, b := range c.list("") {
		require.Equal(c.t, "idle", b.State)
		require.Zero(c.t, b.Pending)
		requireOneFateEach(c.t, c.s.Messages(b.ID), c.s.Events(b.ID))
		if b.Result != nil {
			require.Equal(c.t, event.StatusOK, b.Result.Status, "%s: %+v", b.Name, b.Result.Error)
		}
		if b.ParentID != "" {
			endings := slices.DeleteFunc(c.s.Events(b.ParentID).OfType(event.TypeSubagent), func(ev event.Event) bool {
				return ev.BlockID != b.ID || ev.Status != event.StatusOK
			})
			require.Len(c.t, endings, 1, "the completions of %s", b.Name)
		}
	}
}

// checkTheLedger adds up the same tokens three ways: by results, by blocks, and by the ledger.
func (c *chaos) checkTheLedger() {
	all := c.list("")
	if c.batch != "" {
		all = append(all, c.list("batch_id="+c.batch)...)
	}
	total := c.spent
	for _, b := range all {
		var own event.Usage
		for _, result := range c.s.Events(b.ID).OfType(event.TypeResult) {
			own = own.Plus(*result.Usage)
		}
		subtree := own
		for _, child := range all {
			if child.ParentID == b.ID {
				subtree = subtree.Plus(child.Usage.Subtree)
			}
		}
		require.Equal(c.t, own, b.Usage.Own)
		require.Equal(c.t, subtree, b.Usage.Subtree)
		total = total.Plus(own)
	}
	var report struct{ Total event.Usage }
	c.s.Get("/usage").Expect(http.StatusOK).Into(&report)
	require.Equal(c.t, total, report.Total)
}

func (c *chaos) checkIntegrity() {
	database, err := db.Connect(c.t.Context(), filepath.Join(c.s.DataDir, "belay.db"), "mode=ro", 1)
	require.NoError(c.t, err)
	defer database.Close()
	var verdict string
	require.NoError(c.t, database.Get(&verdict, `PRAGMA integrity_check`))
	require.Equal(c.t, "ok", verdict)
}

// clear deletes the round's blocks, so that the next kill may also meet the emptying of the trash.
func (c *chaos) clear(round int) {
	c.s.Control(c.veteran, "stop")
	if round%50 == 49 {
		c.veteran = ""
	}
	for _, b := range c.list("parent_id=none") {
		if b.ID != c.veteran {
			c.spent = c.spent.Plus(b.Usage.Subtree)
			c.s.Delete("/blocks/" + b.ID).Expect(http.StatusNoContent)
		}
	}
	if c.batch != "" {
		for _, item := range c.list("batch_id=" + c.batch) {
			c.spent = c.spent.Plus(item.Usage.Own)
		}
		c.s.Delete("/batches/" + c.batch).Expect(http.StatusNoContent)
	}
}
