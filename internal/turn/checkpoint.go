package turn

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// A durable process's files: how it was launched, and the input that may not have reached it.
const (
	processFiles = "process/"
	launchFile   = processFiles + "launch"
	inputFiles   = processFiles + "input/"
)

// checkpoint is a pump as it was at one point in a durable process's output.
// It commits with the events up to that point, so that another server can go
// on from there, and neither miss an event nor store one twice.
type checkpoint struct {
	Cursor  uint64 `db:"cursor"`
	State   string `db:"state"`
	written uint64
}

// savedVersion is that of savedPump, with the state of every driver. The first had no number.
const savedVersion = 2

type savedPump struct {
	Version  int            `json:"version"`
	State    *state         `json:"state"`
	Protocol agent.Protocol `json:"protocol"`
}

func inputFile(blockID string, seq uint64) filestore.File {
	return filestore.File{BlockID: blockID, Name: fmt.Sprintf("%s%020d", inputFiles, seq)}
}

func (c *checkpoint) store(tx *db.Tx, blockID string, inputs []proc.Input) error {
	for _, input := range inputs {
		if err := writeJSON(tx, inputFile(blockID, input.Seq), input); err != nil {
			return err
		}
	}
	if err := filestore.RemoveRange(tx, blockID, inputFiles, inputFile(blockID, c.written+1).Name); err != nil {
		return err
	}
	return db.While("store a checkpoint", tx.Do(`INSERT OR REPLACE INTO checkpoints (block_id, cursor, state) VALUES (?, ?, ?)`, blockID, c.Cursor, c.State))
}

func dropCheckpoint(tx *db.Tx, blockID string) error {
	if err := filestore.RemoveFiles(tx, blockID, processFiles); err != nil {
		return err
	}
	return db.While("remove a checkpoint", tx.Do(`DELETE FROM checkpoints WHERE block_id = ?`, blockID))
}

// Attach takes over the process that an earlier server left running for b.
// It returns proc.ErrGone if there is none.
func (e *Env) Attach(ctx context.Context, b *blocks.Block, hooks Hooks) (*Pump, error) {
	var saved checkpoint
	if err := e.DB.Read.Get(&saved, `SELECT cursor, state FROM checkpoints WHERE block_id = ?`, b.ID); errors.Is(err, sql.ErrNoRows) {
		return nil, proc.ErrGone
	} else if err != nil {
		return nil, fmt.Errorf("read its checkpoint: %w", err)
	}
	var launch agent.Launch
	if err := e.readJSON(filestore.File{BlockID: b.ID, Name: launchFile}, &launch); err != nil {
		return nil, fmt.Errorf("read how it was launched: %w", err)
	}
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return nil, err
	}
	process, err := host.Attach(ctx, b.Private.Process, saved.Cursor)
	if err != nil {
		return nil, err
	}
	p, err := e.restore(b, launch, saved, process, hooks)
	if err != nil {
		discard(process)
	}
	return p, err
}

func (e *Env) restore(b *blocks.Block, launch agent.Launch, saved checkpoint, process proc.Process, hooks Hooks) (*Pump, error) {
	a, err := e.Agents.Get(b.Agent)
	if err != nil {
		return nil, err
	}
	_, protocol, err := a.Prepare(launch)
	if err != nil {
		return nil, fmt.Errorf("prepare its driver: %w", err)
	}
	p := e.newPump(b, process, launch, protocol, hooks)
	p.cursor = saved.Cursor
	if err := p.load(saved.State); err != nil {
		return nil, err
	}
	p.pauseStallClock(p.state.Delay)
	if p.state.Rejected {
		process.Kill() // the last server's kill may not have reached it
	}
	if err := p.drafts.load(e.DB.Read); err != nil {
		return nil, fmt.Errorf("read its unfinished text: %w", err)
	}
	if p.state.Ending {
		return p, nil // a prompt that never reached it must not start after its stop
	}
	unsent, err := filestore.ListFiles(e.DB.Read, b.ID, inputFiles)
	if err != nil {
		return nil, err
	}
	for _, file := range unsent {
		var input proc.Input
		if err := e.readJSON(filestore.File{BlockID: b.ID, Name: file.Name}, &input); err != nil {
			return nil, fmt.Errorf("read the input that it may not have got: %w", err)
		}
		process.Write(input)
	}
	p.flush()
	return p, nil
}

// checkpoint returns the pump as it is now.
func (p *Pump) checkpoint() (*checkpoint, error) {
	data, err := event.Encode(savedPump{savedVersion, &p.state, p.protocol})
	return &checkpoint{Cursor: p.cursor, written: p.written, State: string(data)}, err
}

func (p *Pump) load(data string) error {
	saved := savedPump{State: &p.state, Protocol: p.protocol}
	switch err := json.Unmarshal([]byte(data), &saved); {
	case saved.Version > savedVersion:
		return fmt.Errorf("its saved state has version %d, and this Belay reads up to %d", saved.Version, savedVersion)
	case err != nil:
		return fmt.Errorf("read its saved state: %w", err)
	case p.state.ItemPrefix == "":
		return errors.New("its saved state is empty")
	default:
		return nil
	}
}

func writeJSON(tx *db.Tx, file filestore.File, value any) error {
	data, err := event.Encode(value)
	if err != nil {
		return err
	}
	return file.Replace(tx, data)
}

func (e *Env) readJSON(file filestore.File, into any) error {
	data, err := file.ReadAll(e.DB.Read)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// discard ends a process that no pump will read, without waiting for a host that may be silent.
func discard(process proc.Process) {
	process.Kill()
	process.Detach()
}
