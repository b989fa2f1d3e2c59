package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

type backupCommand struct {
	File string `arg:"" help:"Where to save it; - for stdout."`
	Format
	Server
}

func (b *backupCommand) Run() error {
	if b.File == "-" && isTerminal(os.Stdout) {
		return exit(exitRefused, "a database is not for a terminal: give a file's name")
	}
	c, err := b.connect()
	if err != nil {
		return err
	}
	if dir, err := b.dataDir(); err == nil && sameFile(filepath.Dir(b.File), dir) && b.File != "-" {
		return exit(exitRefused, "%s is in the data directory, where it could replace a file in use: save it elsewhere", b.File)
	}
	ctx, done := untilInterrupt()
	defer done()
	size, err := c.download(ctx, "/backup", b.File)
	switch {
	case err != nil || b.File == "-":
		return err
	case b.JSON:
		return emitJSON(map[string]any{"file": b.File, "bytes": size})
	}
	note("Saved %d bytes to %s.", size, b.File)
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// download streams a reply to stdout, for "-", or else to a file, whose size it returns.
func (c *client) download(ctx context.Context, path, file string) (int64, error) {
	body, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	if file == "-" {
		return 0, emit(body)
	}
	size, err := save(file, body)
	if err != nil {
		return 0, exit(exitFailed, "%s was not saved: %v", file, err)
	}
	return size, nil
}

// save replaces a file only once all of the new one is on disk. A device or a pipe is written to as it is.
func save(path string, data io.Reader) (int64, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return 0, err
		}
		defer device.Close()
		return io.Copy(device, data)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".belay-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(draft.Name()) // there is none after the rename
	size, err := io.Copy(draft, data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return 0, err
	}
	return size, os.Rename(draft.Name(), path)
}
