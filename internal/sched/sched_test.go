package sched

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestOwnersTakeTurns(t *testing.T) {
	s := New(1)
	running := s.Request(Claim{Owner: "first"})
	var leases []*Lease
	for _, owner := range []string{"a", "a", "a", "b", "b", "c"} {
		leases = append(leases, s.Request(Claim{Owner: owner, Batch: owner == "a"}))
	}
	var order []string
	for range leases {
		running.Release()
		running = leases[slices.IndexFunc(leases, func(l *Lease) bool { return l.State().Ready })]
		order = append(order, running.claim.Owner)
	}
	require.Equal(t, []string{"a", "b", "c", "a", "b", "a"}, order)
}

func TestBatchesLeaveOneSlot(t *testing.T) {
	s := New(3)
	var last *Lease
	for i := range 100 {
		last = s.Request(Claim{Owner: fmt.Sprint(i % 2), Batch: true})
	}
	require.Equal(t, 2, s.Stats().Held)
	require.Contains(t, last.State().Reason.Message, "batches may use 2 of the 3")
	require.True(t, s.Request(Claim{Owner: "person"}).State().Ready)
}

func TestLongestIdleIsRevokedAndNoMore(t *testing.T) {
	s := New(3)
	a, b, c := s.Request(Claim{Owner: "a"}), s.Request(Claim{Owner: "b"}), s.Request(Claim{Owner: "c"})
	b.Idle()
	a.Idle()
	c.Idle()
	revoked := func() []bool { return []bool{a.State().Revoked, b.State().Revoked, c.State().Revoked} }
	require.Equal(t, []bool{false, false, false}, revoked())

	waiter := s.Request(Claim{Owner: "d"})
	require.Equal(t, []bool{false, true, false}, revoked())
	b.Work()
	require.Equal(t, []bool{true, false, false}, revoked())
	a.Release()
	require.True(t, waiter.State().Ready)
	require.Equal(t, []bool{false, false, false}, revoked())
}

func TestWaitersNameThePin(t *testing.T) {
	s := New(1)
	lead := s.Request(Claim{Owner: "tree", Name: "Ada"})
	child := s.Request(Claim{Owner: "tree"})
	lead.Idle()
	<-child.Changed()
	lead.Pin("has a background task")
	require.False(t, lead.State().Revoked)
	require.Len(t, child.Changed(), 1)
	require.Contains(t, child.State().Reason.Message, `"Ada" has a background task`)
}

func TestAHandOverWakesOnlyTheFrontOfTheQueue(t *testing.T) {
	for _, claim := range []func(i int) Claim{
		func(i int) Claim { return Claim{Owner: fmt.Sprint(i), Name: fmt.Sprint(i)} },
		func(i int) Claim { return Claim{Owner: "tree", Name: fmt.Sprint(i), Group: "tree", GroupLimit: 2} },
		func(i int) Claim { return Claim{Owner: "tree", Name: fmt.Sprint(i), Group: "tree", GroupLimit: 1000} },
	} {
		s := New(3)
		var leases []*Lease
		for i := range 200 {
			leases = append(leases, s.Request(claim(i)))
		}
		woken := func() (count int) {
			for _, l := range leases {
				if len(l.changed) > 0 {
					<-l.changed
					count++
				}
			}
			return count
		}
		woken()
		for _, l := range leases {
			require.True(t, l.State().Ready)
			for _, step := range []func(){func() { l.Pin("has a background task") }, l.Idle, l.Release} {
				step()
				require.LessOrEqual(t, woken(), frontOfQueue+2)
			}
		}
	}
}

func TestAWholeQueueHearsOfItsWorker(t *testing.T) {
	s := New(8)
	var last *Lease
	for range 3 * frontOfQueue {
		last = s.Request(Claim{Owner: "a", Place: "w"})
	}
	s.SetCapacity("w", 1)
	require.Contains(t, last.State().Reason.Message, `worker "w" is full`)
	s.SetCapacity("w", 0)
	require.Contains(t, last.State().Reason.Message, "offline or draining")
}

func TestDeepTreeCompletesInOneSlot(t *testing.T) {
	s := New(1)
	claim := Claim{Owner: "tree", Group: "tree", GroupLimit: 8}
	parent := s.Request(claim)
	for range 3 {
		child := s.Request(claim)
		parent.Idle()
		require.True(t, parent.State().Revoked)
		parent.Release()
		require.True(t, child.State().Ready)
		parent = child
	}
}

func TestWorkerCapacity(t *testing.T) {
	s := New(8)
	local := s.Request(Claim{Owner: "local"})
	local.Idle()
	first, second := s.Request(Claim{Owner: "a", Place: "w"}), s.Request(Claim{Owner: "b", Place: "w"})
	require.Contains(t, first.State().Reason.Message, "offline or draining")
	s.SetCapacity("w", 1)
	require.True(t, first.State().Ready)
	require.Contains(t, second.State().Reason.Message, `worker "w" is full`)
	first.Idle()
	require.True(t, first.State().Revoked)
	require.False(t, local.State().Revoked, "its slot is of no use on the worker")
}

// model is a random user of a scheduler, which checks the promises after every step.
type model struct {
	sched *Scheduler
	seen  map[*Lease]State
	all   []*Lease
}

func (m *model) onLease(act func(*Lease)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(m.all) == 0 {
			t.Skip()
		}
		act(m.all[rapid.IntRange(0, len(m.all)-1).Draw(t, "lease")])
	}
}

func (m *model) request(t *rapid.T) {
	group := rapid.SampledFrom([]string{"", "g", "gg"}).Draw(t, "group")
	m.all = append(m.all, m.sched.Request(Claim{
		Owner: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "owner"),
		Place: rapid.SampledFrom([]string{"", "", "w"}).Draw(t, "place"),
		Batch: rapid.Bool().Draw(t, "batch"),
		Group: group, GroupLimit: len(group),
	}))
}

func (m *model) check(t *rapid.T) {
	s, held, working := m.sched, load{places: map[string]int{}}, map[string]int{}
	revoked := 0
	for _, l := range m.all {
		state := l.State()
		if before, ok := m.seen[l]; ok && len(l.changed) == 0 {
			require.Equal(t, before, state, "changed without a signal")
		} else if len(l.changed) > 0 {
			<-l.changed
		}
		m.seen[l] = state
		if l.holds() {
			held.add(l.pool(), 1)
		}
		if state.Ready {
			working[l.claim.Group]++
		}
		if state.Revoked {
			require.Equal(t, idle, l.phase)
			revoked++
		}
	}
	require.Equal(t, held, s.load)
	require.LessOrEqual(t, held.all, s.max)
	require.LessOrEqual(t, held.batch, max(s.max-1, 1))
	require.LessOrEqual(t, working["g"], 1)
	require.LessOrEqual(t, working["gg"], 2)
	if s.Stats().Waiting == 0 {
		require.Zero(t, revoked)
	}
	for _, l := range m.all {
		groupFull := l.claim.Group != "" && working[l.claim.Group] >= l.claim.GroupLimit
		if l.phase == blocked {
			require.True(t, groupFull, "blocked in a group with room")
		}
		if l.phase == waiting {
			require.NotEmpty(t, l.why)
		}
		if l.phase == waiting && !groupFull {
			require.True(t, s.shortage(&held, l.pool()).any(), "waits although there is room")
			if l.pool() == (poolKey{}) && s.idle.Len() > 0 {
				require.Positive(t, revoked, "waits although a slot is idle")
			}
		}
	}
}

func TestPromisesHoldUnderAnyUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{sched: New(rapid.IntRange(1, 5).Draw(t, "max")), seen: map[*Lease]State{}}
		t.Repeat(map[string]func(*rapid.T){
			"":         m.check,
			"request":  m.request,
			"request2": m.request,
			"idle":     m.onLease((*Lease).Idle),
			"work":     m.onLease((*Lease).Work),
			"release":  m.onLease((*Lease).Release),
			"pin":      m.onLease(func(l *Lease) { l.Pin("is pinned") }),
			"capacity": func(t *rapid.T) { m.sched.SetCapacity("w", rapid.IntRange(0, 3).Draw(t, "slots")) },
		})
		for _, l := range m.all {
			l.Release()
		}
		require.Equal(t, Stats{Max: m.sched.max, Used: map[string]int{}}, m.sched.Stats())
		require.Empty(t, m.sched.pools)
		require.Empty(t, m.sched.groups)
	})
}

func BenchmarkHandOver(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			s := New(16)
			var queue []*Lease
			for i := range waiting {
				queue = append(queue, s.Request(Claim{Owner: fmt.Sprint(i)}))
			}
			for b.Loop() {
				queue[0].Release()
				queue = append(queue[1:], s.Request(queue[0].claim))
			}
		})
	}
}
