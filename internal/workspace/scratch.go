package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

const scratchPrefix = "scratch-"

// thisProcess begins the name of each of its scratch files.
var thisProcess = scratchPrefix + rand.Text() + "-"

// scratchPath returns a new path, for what lasts only as long as one look or action. Its directory may not exist.
func scratchPath(ctx context.Context, host proc.Host) (string, error) {
	return objectDir(ctx, host, thisProcess+rand.Text())
}

// ClearScratch removes the scratch files that a crash has left on a machine.
func (m *Manager) ClearScratch(ctx context.Context, worker string) error {
	host, err := m.hosts.Host(worker)
	if err != nil {
		return err
	}
	dir, err := objectDir(ctx, host, "")
	if err != nil {
		return err
	}
	found, err := host.Glob(ctx, dir, scratchPrefix+"*")
	for _, file := range found {
		if !strings.HasPrefix(filepath.Base(file.Path), thisProcess) {
			err = errors.Join(err, host.RemoveAll(ctx, file.Path))
		}
	}
	return err
}

// copyIndex returns the path of a copy of the index, which lasts until done is called.
func (r repository) copyIndex(ctx context.Context) (index string, done func(), err error) {
	if index, err = scratchPath(ctx, r.host); err != nil {
		return "", nil, err
	}
	done = func() { _ = r.host.Remove(context.WithoutCancel(ctx), index) }
	if err := r.copyIndexTo(ctx, index); err != nil {
		done()
		return "", nil, err
	}
	return index, done, nil
}

// copyIndexTo keeps the index's time, which git compares with the files'. A new repository has none to copy.
func (r repository) copyIndexTo(ctx context.Context, path string) error {
	const script = `mkdir -p "${2%/*}" && if [ -e "$1" ]; then cp -p "$1" "$2"; fi`
	if err := utility(ctx, r.host, "sh", "-c", script, "sh", r.index, path); err != nil {
		return fmt.Errorf("copy the index of %s: %w", r.dir, err)
	}
	return nil
}
