package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc/ptable"
	"github.com/belay/belay/internal/wake"
)

const (
	joinFile     = "join"
	identityFile = "worker.json"
	storeIDFile  = "id"
)

// SaveJoin tells the worker of a data directory how to reach its server, from its next attempt on.
func SaveJoin(dataDir string, join wire.Join) error {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return err
	}
	return replace(filepath.Join(dataDir, joinFile), []byte(join.Encode()))
}

// LoadJoin returns what SaveJoin saved.
func LoadJoin(dataDir string) (wire.Join, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, joinFile))
	if errors.Is(err, fs.ErrNotExist) {
		return wire.Join{}, fmt.Errorf("%s has not joined a server yet: give it a join string with --join", dataDir)
	} else if err != nil {
		return wire.Join{}, err
	}
	return wire.ParseJoin(string(text))
}

// loadStoreID makes one at first.
func loadStoreID(dataDir string) (string, error) {
	path := filepath.Join(dataDir, storeIDFile)
	if id, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return string(id), err
	}
	id := rand.Text()
	return id, replace(path, []byte(id))
}

type identity struct {
	ptable.Identity
	BootID string
}

func recordIdentity(dataDir string) error {
	data, err := json.Marshal(identity{ptable.Identify(os.Getpid()), ptable.BootID()})
	if err != nil {
		return err
	}
	return replace(filepath.Join(dataDir, identityFile), data)
}

func findRunning(dataDir string) (ptable.Identity, bool) {
	var id identity
	data, err := os.ReadFile(filepath.Join(dataDir, identityFile))
	recorded := err == nil && json.Unmarshal(data, &id) == nil
	return id.Identity, recorded && id.BootID == ptable.BootID() && id.Alive()
}

// Running reports whether a worker runs on a data directory.
func Running(dataDir string) bool {
	_, running := findRunning(dataDir)
	return running
}

// Stop ends the worker of a data directory and its agents, if one runs, and waits until it is gone.
func Stop(ctx context.Context, dataDir string) error {
	id, running := findRunning(dataDir)
	if !running {
		return nil
	}
	err := id.Signal(syscall.SIGTERM)
	for killAt := time.Now().Add(4 * stopGrace); err == nil && id.Alive(); {
		if time.Now().After(killAt) {
			err = id.Kill()
		}
		if !wake.Pause(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
	return err
}

// DiscardOutput empties the buffer of a worker that does not run.
func DiscardOutput(dataDir string) error {
	return os.RemoveAll(filepath.Join(dataDir, server.JetStreamStoreDir))
}

func replace(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
