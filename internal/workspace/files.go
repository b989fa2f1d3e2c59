package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

func exists(ctx context.Context, host proc.Host, path string) (bool, error) {
	_, err := host.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// readSmall returns a short file's text, less the space around it.
func readSmall(ctx context.Context, host proc.Host, path string) (text string, found bool, err error) {
	data, err := host.ReadAt(ctx, path, 0, 4096)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return strings.TrimSpace(string(data)), err == nil, err
}

func removeIfHolds(ctx context.Context, host proc.Host, path, content string) error {
	text, found, err := readSmall(ctx, host, path)
	if !found || text != content {
		return err
	}
	return removeFiles(ctx, host, path)
}

// removeFiles removes, in order, those that are there.
func removeFiles(ctx context.Context, host proc.Host, paths ...string) error {
	for _, path := range paths {
		if err := host.Remove(ctx, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// within returns a path that may be relative to dir as an absolute one.
func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// utility runs a command, for what a host cannot do without carrying the bytes to and fro.
func utility(ctx context.Context, host proc.Host, name string, args ...string) error {
	out, err := host.Run(ctx, proc.Command{Path: name, Args: args, Dir: "/"})
	if err == nil && out.Code != 0 {
		err = fmt.Errorf("%s failed: %s", name, strings.TrimSpace(string(out.Stderr)))
	}
	return err
}

// nameSome returns the first few of some paths, for a person to read.
func nameSome(paths []string) string {
	const maxNamed = 10
	named := strings.Join(paths[:min(len(paths), maxNamed)], ", ")
	if more := len(paths) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", named, more)
	}
	return named
}
