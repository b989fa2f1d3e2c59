package batches

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/runspec"
)

const (
	defaultConcurrency = 16
	maxConcurrency     = 10_000

	// One commit adds, changes or removes at most this many items, or about this many bytes of them.
	itemsAtOnce = 500
	bytesAtOnce = 1 << 20
)

// NewBatch asks for a batch.
type NewBatch struct {
	ID          string       `json:"id,omitempty" doc:"The client's own, which makes a retry safe. The batch can be fetched by it too."`
	Name        string       `json:"name,omitempty"`
	Defaults    runspec.Spec `json:"defaults,omitzero" required:"false"`
	Items       []RawItem    `json:"items"`
	Arms        []Arm        `json:"arms,omitempty" doc:"Every item runs in each. Their fields replace the item's."`
	Repeats     *int         `json:"repeats,omitempty" doc:"How often each item runs in each arm. Once by default."`
	Concurrency *int         `json:"concurrency,omitempty" doc:"16 by default."`
	MaxCostUSD  *float64     `json:"max_cost_usd,omitempty" doc:"Once the items have spent this much, no other starts."`

	graded bool // known once it is checked
}

// RawItem is a runspec.Item as JSON, which is how 100,000 of them take the least memory.
type RawItem struct{ json.RawMessage }

// CreateBatch checks every item, and then stores all of them or none.
func (m *Manager) CreateBatch(ctx context.Context, request NewBatch) (*Batch, error) {
	receipt, err := request.check()
	if err != nil {
		return nil, err
	}
	id, err := earlierBatch(m.env.DB.Read, receipt)
	if id == "" && err == nil {
		if err = m.checkPlaces(ctx, &request); err == nil {
			id, err = m.storeBatch(request, receipt)
		}
	}
	if err != nil {
		return nil, err
	}
	return m.Batch(id)
}

func earlierBatch(from db.Reader, r oneshot.Receipt) (string, error) {
	return r.Earlier(from, "batch", `SELECT id, digest FROM batches WHERE client_id = ?`)
}

// eachItem decodes the items in turn, and says which one an error is about.
func (n *NewBatch) eachItem(visit func(index int, item runspec.Item) error) error {
	for i, raw := range n.Items {
		item, err := runspec.DecodeItem(raw.RawMessage)
		if err == nil {
			item.Key = cmp.Or(item.Key, strconv.Itoa(i+1))
			err = visit(i, item)
		}
		if err != nil {
			return within(fmt.Sprintf("items[%d]", i), err)
		}
	}
	return nil
}

func within(field string, err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok && (known.Kind == fault.Invalid || known.Kind == fault.TooLarge) {
		return fault.New(known.Kind, known.Code, "%s: %s", field, known.Detail)
	}
	return err
}

// check finds the mistakes that depend on nothing but the request.
func (n *NewBatch) check() (oneshot.Receipt, error) {
	if len(n.Items) == 0 {
		return oneshot.Receipt{}, fault.Field("items", "there are none")
	} else if len(n.Items) > runspec.MaxItems {
		return oneshot.Receipt{}, fault.New(fault.TooLarge, "too_large", "items: there are %d, and the limit is %d", len(n.Items), runspec.MaxItems)
	}
	if err := cmp.Or(runspec.CheckLabel("id", n.ID), runspec.CheckLabel("name", n.Name), runspec.CheckCap(n.MaxCostUSD),
		checkConcurrency(n.Concurrency), within("defaults", n.Defaults.CheckOptions()), n.layout().check()); err != nil {
		return oneshot.Receipt{}, err
	}
	digest, keys, branches := sha256.New(), map[string]int{}, branchClaims{}
	digest.Write(event.JSON([]any{n.Name, n.Defaults, n.Concurrency, n.MaxCostUSD}))
	if n.hasLayout() {
		digest.Write(event.JSON(n.layout()))
	}
	err := n.eachItem(func(index int, item runspec.Item) error {
		if first, taken := keys[item.Key]; taken {
			return fault.Field("key", "%q is also the key of items[%d]", item.Key, first)
		}
		keys[item.Key] = index
		if err := cmp.Or(runspec.CheckLabel("key", item.Key), n.inEachArm(item.Spec, func(spec runspec.Spec) error {
			n.graded = n.graded || len(spec.Checks) > 0
			if spec.Branch != "" && n.layout().Repeats > 1 {
				return fault.Field("branch", "each repeat needs its own: leave it out")
			}
			return cmp.Or(spec.Check(), branches.claim(index, spec))
		})); err != nil {
			return err
		}
		if !n.graded {
			item.Data = nil // a file that an earlier release read had none, and must still be the same batch
		}
		digest.Write(event.JSON(item))
		return nil
	})
	return oneshot.Receipt{ClientID: n.ID, Digest: hex.EncodeToString(digest.Sum(nil))}, err
}

func checkConcurrency(n *int) error {
	if n != nil && (*n < 1 || *n > maxConcurrency) {
		return fault.Field("concurrency", "must be from 1 to %d", maxConcurrency)
	}
	return nil
}

// checkPlaces tries each distinct set of options. It writes the default agent
// and directory into the request, so that a restart cannot change them.
func (m *Manager) checkPlaces(ctx context.Context, n *NewBatch) error {
	tried, localCwd, anyRemote := map[string]bool{}, "", false
	rehearsal := m.runs.Rehearse()
	try := func(spec runspec.Spec) error {
		spec.MaxCostUSD = cmp.Or(spec.MaxCostUSD, n.MaxCostUSD) // either needs an agent that reports its cost
		place, err := rehearsal.Try(ctx, spec)
		if err != nil {
			return err
		}
		if spec.Agent == "" {
			n.Defaults.Agent = place.Agent
		}
		anyRemote = anyRemote || spec.Worker != ""
		if spec.Cwd == "" {
			localCwd = place.Cwd
		}
		return nil
	}
	err := n.eachItem(func(_ int, item runspec.Item) error {
		options := placeOptions(item.Spec)
		if tried[options] {
			return nil
		}
		tried[options] = true
		return n.inEachArm(item.Spec, try)
	})
	if !anyRemote { // each worker has a default of its own
		n.Defaults.Cwd = cmp.Or(n.Defaults.Cwd, localCwd)
	}
	return err
}

// placeOptions returns a digest of as much of a spec as can keep it from being placed.
func placeOptions(spec runspec.Spec) string {
	var judges []string
	for _, check := range spec.Checks {
		if check.Judge != nil {
			judges = append(judges, check.Judge.Agent, check.Judge.Model)
		}
	}
	spec.Prompt, spec.Name, spec.Data, spec.Checks = "", "", nil, nil
	return blocks.Digest([]any{spec, judges})
}

// storeBatch adds the items to a batch that stays hidden until its last commit.
func (m *Manager) storeBatch(request NewBatch, receipt oneshot.Receipt) (id string, err error) {
	l := request.layout()
	b := &Batch{
		ID: blocks.NewID(), Name: request.Name, State: BatchRunning, Total: l.trials(), Counts: Counts{Queued: l.trials()}, Graded: request.graded,
		Concurrency: *cmp.Or(request.Concurrency, new(defaultConcurrency)), MaxCostUSD: request.MaxCostUSD, CreatedAt: db.Now(),
	}
	if request.hasLayout() {
		b.Arms, b.Repeats = l.armNames(), l.Repeats
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		if err := tx.Do(`INSERT INTO batch_layouts (batch_id, layout) SELECT ?, ? WHERE ?`, b.ID, db.JSON(l), request.hasLayout()); err != nil {
			return err
		}
		if err := tx.Do(`INSERT INTO batch_defaults (batch_id, spec) VALUES (?, ?)`, b.ID, db.JSON(request.Defaults)); err != nil {
			return err
		}
		return tx.Do(`INSERT INTO batches (id, digest, visible, state, strikes, record) VALUES (?, ?, false, ?, 0, ?)`,
			b.ID, receipt.Digest, b.State, db.JSON(b))
	}); err != nil {
		return "", fmt.Errorf("store the batch: %w", err)
	}
	if err = m.storeItems(b.ID, &request); err == nil {
		err = m.env.DB.Write(func(tx *db.Tx) (err error) {
			if id, err = earlierBatch(tx, receipt); id != "" || err != nil {
				return err
			}
			id = b.ID
			if err := tx.Do(`UPDATE batches SET visible = true, client_id = nullif(?, '') WHERE id = ?`, receipt.ClientID, id); err != nil {
				return err
			}
			return m.updateBatch(tx, id, func(*Batch) {})
		})
	}
	if err != nil || id != b.ID {
		_ = m.purge(b.ID) // what this leaves is hidden, and goes at the next start
	}
	return id, err
}

// newItem is an item that is about to be stored.
type newItem struct {
	index     int
	key, spec string
}

func (m *Manager) storeItems(batchID string, request *NewBatch) error {
	var waiting []newItem
	l, size := request.layout(), 0
	return request.eachItem(func(index int, item runspec.Item) error {
		spec, err := event.Encode(item.Spec)
		if err != nil {
			return err
		}
		waiting, size = append(waiting, newItem{index, item.Key, string(spec)}), size+len(spec)
		if len(waiting)*len(l.Arms)*l.Repeats < itemsAtOnce && size < bytesAtOnce && index < l.Items-1 {
			return nil
		}
		err = m.env.DB.Write(func(tx *db.Tx) error { return insertItems(tx, batchID, l, waiting) })
		waiting, size = nil, 0
		return db.While("store a batch's items", err)
	})
}

func insertItems(tx *db.Tx, batchID string, l layout, items []newItem) error {
	for _, item := range items {
		first := l.position(trial{item: item.index})
		if err := tx.Do(`INSERT INTO batch_specs (batch_id, item, spec) VALUES (?, ?, ?)`, batchID, first, item.spec); err != nil {
			return err
		}
		for n := range len(l.Arms) * l.Repeats {
			position := l.position(trial{item: item.index, arm: n % len(l.Arms), repeat: n / len(l.Arms)})
			if err := tx.Do(`INSERT INTO batch_items (batch_id, item, key, spec, status) VALUES (?, ?, ?, '{}', 'queued')`, batchID, position, item.key); err != nil {
				return err
			}
		}
	}
	return nil
}
