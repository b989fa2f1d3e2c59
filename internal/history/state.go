package history

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// stateVersion is raised when an older Belay would misread a state. One that is stored without a version has the first.
const stateVersion = 1

// state is what is stored of a mirror beside its bytes, and in the same commits.
// The JSON names here and in its parts are in people's data directories: never change one.
type state struct {
	// Cwd is the directory that the files belong to, with its links resolved, and
	// BlockCwd the block's at the time. They differ if it was adopted into another.
	Cwd      string `json:"Cwd"`
	BlockCwd string `json:"BlockCwd"`
	// Generation counts the times that the copies were rewritten for another directory.
	Generation int `json:"Generation"`
	// Files has the main file first.
	Files []*copied `json:"Files"`
	// Unplaced marks files that the CLI has never had, as in a new fork.
	Unplaced bool `json:"Unplaced"`

	// Covered is the event up to which the transcript has been compared with the files.
	Covered int64 `json:"Covered"`
	// Lacks, if set, is the event after which the files miss something that the transcript has.
	Lacks *int64 `json:"Lacks"`
	// TurnStart is the size that the main copy had before the latest turn.
	TurnStart int64 `json:"TurnStart"`
	// Linked is how much of the main copy has had its chain checked.
	Linked link `json:"Linked"`
	// Audited is where the main copy and the transcript last had their turns counted.
	Audited mark `json:"Audited"`

	// Imported is how much of the main copy the transcript accounts for.
	Imported int64 `json:"Imported"`
	// Foreign says that the turn at Imported was made outside Belay.
	Foreign bool `json:"Foreign"`
	// Torn is the size of the main copy when its unfinished last line was reported.
	Torn int64 `json:"Torn"`
	// Outdated is the id of a process that was already running when turns were imported, and so lacks them.
	Outdated string `json:"Outdated"`
}

// copied is how far one of the CLI's files has been read.
type copied struct {
	Path string `json:"Path"` // below the root
	fingerprint
	// Short says that the copy holds something that the file does not.
	Short bool `json:"Short"`

	limit int64 // unless zero, how much of the copy is read
}

// versioned is the stored form of a state.
type versioned struct {
	Version int `json:"Version"`
	state
}

func (s state) encode() ([]byte, error) {
	data, err := json.Marshal(versioned{Version: stateVersion, state: s})
	if err != nil {
		return nil, fmt.Errorf("encode the state of a mirror: %w", err)
	}
	return data, nil
}

// decodeState refuses a state of a later version, even if it could be decoded.
func decodeState(data []byte) (state, error) {
	var stored versioned
	err := json.Unmarshal(data, &stored)
	if stored.Version > stateVersion {
		return state{}, fault.New(fault.Conflict, "newer_data",
			"this block's copy of its conversation was saved by a newer Belay (format %d, where this one reads up to %d): upgrade to use it",
			stored.Version, stateVersion)
	}
	if err != nil {
		return state{}, fmt.Errorf("decode the state of a mirror: %w", err)
	}
	return stored.state, nil
}

func (m *mirror) stateFile() filestore.File {
	return filestore.File{BlockID: m.block.ID, Name: "mirror/" + m.sessionID}
}

func (m *mirror) load() error { return m.loadFrom(m.deps.DB.Read) }

func (m *mirror) loadFrom(r db.Reader) (err error) {
	if m.saved, err = m.stateFile().ReadAll(r); err != nil || len(m.saved) == 0 {
		return err
	}
	m.state, err = decodeState(m.saved)
	return err
}

// storeState writes the state as part of a transaction.
func (m *mirror) storeState(tx *db.Tx) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	m.saved = data
	return m.stateFile().Replace(tx, data)
}

// commit runs write, and stores the state with it.
func (m *mirror) commit(write func(*db.Tx) error) error {
	return m.deps.committerFor(m.block.ID)(func(tx *db.Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		return m.storeState(tx)
	})
}

// save stores the state, if it has changed.
func (m *mirror) save() error {
	if data, err := m.encode(); err != nil || bytes.Equal(m.saved, data) {
		return err
	}
	return m.commit(func(*db.Tx) error { return nil })
}
