package workers

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Worker describes a worker.
type Worker struct {
	Name     string   `json:"name" doc:"The one that --keep-agents starts is called local."`
	Online   bool     `json:"online"`
	Slots    int      `json:"slots" doc:"0 until it has connected."`
	Used     int      `json:"used"`
	Draining bool     `json:"draining" doc:"It is given no new process."`
	Agents   []string `json:"agents" nullable:"false" doc:"Those that are installed there, while it is online."`
	Version  string   `json:"version"`
	Problem  string   `json:"problem,omitempty" doc:"Why it was refused, such as a version mismatch."`
}

// Invitation is a worker's credential. It is shown only once.
type Invitation struct {
	Name string `json:"name"`
	Join string `json:"join" doc:"For belay worker --join. Whoever holds it is given this worker's prompts."`
}

func (p *Pool) load() error {
	var rows []struct {
		Name     string  `db:"name"`
		Secret   *string `db:"secret"`
		Draining bool    `db:"draining"`
		StoreID  string  `db:"store_id"`
	}
	if err := p.config.DB.Read.Select(&rows, `SELECT name, secret, draining, store_id FROM workers`); err != nil {
		return err
	}
	for _, row := range rows {
		if row.Secret != nil {
			p.admit(row.Name, *row.Secret, row.StoreID, row.Draining)
		}
		p.offer(row.Name)
	}
	return nil
}

func (p *Pool) admit(name, secretDigest, storeID string, draining bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members[name] = &member{draining: draining, Remote: p.hub.Add(name, secretDigest, storeID, func() {
		p.saveStoreID(name)
		p.offer(name)
	})}
}

// saveStoreID lets the next server, too, tell a worker from a copy of its join string.
func (p *Pool) saveStoreID(name string) {
	remote := p.remote(name)
	if remote == nil {
		return
	}
	if err := p.config.DB.Write(func(tx *db.Tx) error {
		return tx.Do(`UPDATE workers SET store_id = ? WHERE name = ?`, remote.Status().StoreID, name)
	}); err != nil {
		p.config.Log.Warn().Err(err).Str("worker", name).Msg("a worker's data directory could not be recorded")
	}
}

// Add makes the credential of a new worker. One that takes a removed worker's name takes its blocks too.
func (p *Pool) Add(name string) (Invitation, error) {
	switch {
	case !validName.MatchString(name):
		return Invitation{}, fault.Field("name", "must be up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit")
	case name == Any || name == cluster.KeptName:
		return Invitation{}, fault.Field("name", "%q is reserved", name)
	}

	p.changing.Lock()
	defer p.changing.Unlock()
	if p.remote(name) != nil {
		return Invitation{}, fault.New(fault.Conflict, "worker_exists", "name: there is already a worker %q; issue its join string again, or remove it first", name)
	}
	return p.invite(name, false)
}

// Reinvite gives a worker a new credential in place of its old one. It refuses one that is online or may have
// agents, which the change would end.
func (p *Pool) Reinvite(name string) (Invitation, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	all := p.List()
	i := slices.IndexFunc(all, func(w Worker) bool { return w.Name == name })
	switch {
	case i < 0:
		return Invitation{}, fault.New(fault.NotFound, "not_found", "no worker %q", name)
	case name == cluster.KeptName:
		return Invitation{}, fault.New(fault.Conflict, "own_worker", "this worker comes with --keep-agents, and has no join string")
	case all[i].Online || all[i].Used > 0:
		return Invitation{}, fault.New(fault.Conflict, "worker_in_use", "%q is online or may have agents; stop it, or remove it and add it again", name)
	}
	return p.invite(name, all[i].Draining)
}

// invite makes a worker's credential, and revokes any that it had. The caller holds p.changing.
func (p *Pool) invite(name string, draining bool) (Invitation, error) {
	if p.invitation == nil {
		return Invitation{}, fault.New(fault.Conflict, "not_listening", "this server accepts no workers; start it with --cluster-listen")
	}
	join := *p.invitation
	join.Name, join.Secret = name, rand.Text()
	digest := wire.Digest([]byte(join.Secret))
	if err := p.config.DB.Write(func(tx *db.Tx) error {
		return tx.Do(`INSERT OR REPLACE INTO workers (name, secret, draining) VALUES (?, ?, ?)`, name, digest, draining)
	}); err != nil {
		return Invitation{}, err
	}
	p.hub.Remove(name)
	p.admit(name, digest, "", draining)
	p.offer(name)
	return Invitation{Name: name, Join: join.Encode()}, nil
}

// Drain stops or resumes giving a worker new processes. Those that it has go on.
func (p *Pool) Drain(name string, draining bool) error {
	return p.change(name, func() { p.members[name].draining = draining }, `UPDATE workers SET draining = ? WHERE name = ?`, draining, name)
}

// Remove revokes a worker's credential. Its blocks are interrupted, and it ends their agents when it hears.
func (p *Pool) Remove(name string) error {
	return p.change(name, func() {
		delete(p.members, name)
		p.hub.Remove(name)
	}, `UPDATE workers SET secret = NULL WHERE name = ?`, name)
}

// change stores a change to a worker, and then applies it to the members.
func (p *Pool) change(name string, apply func(), statement string, args ...any) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	if name == cluster.KeptName && p.kept != nil {
		return fault.New(fault.Conflict, "own_worker", "this worker comes and goes with --keep-agents; `belay worker stop` ends it and its agents")
	}
	if name == "" || p.remote(name) == nil {
		return fault.New(fault.NotFound, "not_found", "no worker %q", name)
	}
	if err := p.config.DB.Write(func(tx *db.Tx) error { return tx.Do(statement, args...) }); err != nil {
		return err
	}
	p.mu.Lock()
	apply()
	p.mu.Unlock()
	p.offer(name)
	return nil
}

// List returns the workers by name, the server's own first, without their Agents.
func (p *Pool) List() []Worker {
	load, list := p.config.Slots.Stats(), []Worker{}
	if p.kept != nil {
		own := describe(cluster.KeptName, p.kept.Worker.Status(), load.Used[""])
		own.Slots = load.Max
		list = append(list, own)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		w := describe(name, p.members[name].Status(), load.Used[name])
		w.Draining = p.members[name].draining
		list = append(list, w)
	}
	return list
}

func describe(name string, status cluster.Status, used int) Worker {
	return Worker{Name: name, Online: status.Online, Slots: status.Slots, Used: used, Agents: []string{}, Version: status.Version, Problem: status.Problem}
}

// Resolve returns the name that Host knows a worker by: the server's own is this machine, which has none.
func Resolve(name string) string {
	if name == cluster.KeptName {
		return ""
	}
	return name
}

// Candidates returns the workers that Any may mean, the one with most free
// slots first. Of equals, the one that was given a block longest ago is first.
func (p *Pool) Candidates() ([]string, error) {
	used := p.config.Slots.Stats().Used
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.members) == 0 && p.kept != nil {
		return []string{""}, nil
	} else if len(p.members) == 0 {
		return nil, fault.Field("worker", "this server has no workers")
	}
	var names []string
	free := map[string]int{}
	for name, m := range p.members {
		if slots := m.openSlots(); slots > 0 {
			names, free[name] = append(names, name), slots-used[name]
		}
	}
	if len(names) == 0 {
		return nil, fault.New(fault.Unavailable, "no_worker", "worker: every worker is offline or draining")
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(p.members[a].lastChosen, p.members[b].lastChosen), cmp.Compare(a, b))
	})
	return names, nil
}

func (p *Pool) noteChosen(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[name]; m != nil {
		p.choices++
		m.lastChosen = p.choices
	}
}
