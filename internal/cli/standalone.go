package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/config"
)

// OwnServer serves a data directory from this process, until stop is called. Batches that it finds there are paused.
type OwnServer func(dataDir string) (stop func() error, err error)

// Lone is the flag of a command that can do without a server.
type Lone struct {
	Standalone bool `help:"Use no server, and a data directory of its own. The same command again takes up an unfinished batch."`
}

// standaloneDir returns a data directory beside the default one.
func standaloneDir(name string) (string, error) {
	usual, err := config.DefaultDataDir()
	if err != nil {
		return "", refused(err)
	}
	return filepath.Join(usual+"-standalone", name), nil
}

// startOwn points s at a server of this process's own, in its --data-dir or else in the standalone directory of this name.
func (s *Server) startOwn(serve OwnServer, name string) (stop func() error, err error) {
	if s.DataDir == "" {
		if s.DataDir, err = standaloneDir(name); err != nil {
			return nil, err
		}
	}
	for _, find := range []func() (string, error){config.DefaultDataDir, config.FindDataDir} {
		if usual, _ := find(); usual == s.DataDir || sameFile(usual, s.DataDir) {
			return nil, exit(exitRefused, "--standalone needs a data directory of its own, and %s is the server's", usual)
		}
	}
	s.URL = ""
	if stop, err = serve(s.DataDir); err != nil {
		return nil, refused(err)
	}
	return stop, nil
}

// bookmark is a file that exists from before a standalone batch is made until its results have been given.
// It is named for the request, and holds the client's id of the batch.
type bookmark string

func bookmarkOf(dataDir string, request any) bookmark {
	return bookmark(filepath.Join(dataDir, "unfinished", blocks.Digest(request)))
}

// id returns that of the unfinished batch, or else a new one, which it notes.
func (b bookmark) id() (string, error) {
	noted, err := os.ReadFile(string(b))
	if !errors.Is(err, fs.ErrNotExist) {
		return string(noted), err
	}
	if err := os.MkdirAll(filepath.Dir(string(b)), 0o700); err != nil {
		return "", err
	}
	id := blocks.NewID()
	_, err = save(string(b), strings.NewReader(id))
	return id, err
}

func (b bookmark) remove() {
	if b != "" {
		_ = os.Remove(string(b)) // if it stays, the same command only gives these results again
	}
}
