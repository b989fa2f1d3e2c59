package main

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/belay/belay/internal/event"
)

// dataDir is a data directory that this process has to itself.
type dataDir struct {
	path string
	lock *flock.Flock
}

func lockDataDir(path string) (*dataDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s is in use by another Belay; stop that one, or choose another with --data-dir", path)
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory: %w", err), d.Close())
	}
	return d, nil
}

func (d *dataDir) Close() error { return d.lock.Close() }

func (d *dataDir) file(name string) string { return filepath.Join(d.path, name) }

// token returns BELAY_TOKEN, or else the token that was generated for this directory.
func (d *dataDir) token() (string, error) {
	if token := strings.TrimSpace(os.Getenv("BELAY_TOKEN")); token != "" {
		return token, nil
	}
	stored, err := os.ReadFile(d.file("token"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the token: %w", err)
	}
	if token := strings.TrimSpace(string(stored)); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, d.write("token", []byte(token+"\n"))
}

// advertise tells the client commands where the server is, until withdraw is called.
// It gives them its certificate too, if it has one, so that they can trust exactly that.
func (d *dataDir) advertise(url, certFile, keyFile string) (withdraw func() error, err error) {
	advert := map[string]any{"url": url, "pid": os.Getpid()}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, err
		}
		advert["certificate"] = pair.Certificate[0]
	}
	return func() error { return os.Remove(d.file("server.json")) }, d.write("server.json", event.JSON(advert))
}

// write replaces a file so that neither a reader nor a power cut finds half of it.
func (d *dataDir) write(name string, data []byte) error {
	return renameio.WriteFile(d.file(name), data, 0o600, renameio.WithTempDir(d.path))
}
