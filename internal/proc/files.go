package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// localFiles is Files on this machine.
type localFiles struct{}

func (localFiles) Stat(_ context.Context, path string) (FileInfo, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, syscall.ENOTDIR) {
		err = &fs.PathError{Op: "stat", Path: path, Err: fs.ErrNotExist}
	}
	if err != nil {
		return FileInfo{}, err
	}
	return describe(resolved)
}

func (localFiles) List(_ context.Context, dir string) ([]FileInfo, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return describeAll(dir, names), nil
}

func (localFiles) Glob(_ context.Context, dir, pattern string) ([]FileInfo, error) {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	return describeAll(dir, names), err
}

func (localFiles) ReadAt(_ context.Context, path string, offset int64, limit int) ([]byte, error) {
	// Opening a named pipe would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data := make([]byte, max(0, min(int64(limit), info.Size()-offset)))
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func (localFiles) WriteAt(_ context.Context, path string, offset int64, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	if err = file.Truncate(offset); err == nil {
		_, err = file.WriteAt(data, offset)
	}
	return errors.Join(err, file.Close())
}

func (localFiles) Rename(_ context.Context, from, to string) error { return os.Rename(from, to) }

func (localFiles) Remove(_ context.Context, path string) error { return os.Remove(path) }

// RemoveAll goes on in the background once ctx has ended.
func (localFiles) RemoveAll(ctx context.Context, path string) error {
	done := make(chan error, 1)
	go func() { done <- removeAll(path) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// removeAll also removes directories that may not be written to, as some package caches are.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if not, the removal says why
		}
		return nil
	})
	return os.RemoveAll(path)
}

func describe(path string) (FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return FileInfo{}, err
	}
	return FileInfo{Path: path, Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir()}, nil
}

// describeAll leaves out broken links, and what has vanished meanwhile.
func describeAll(dir string, names []string) []FileInfo {
	infos := make([]FileInfo, 0, len(names))
	for _, name := range names {
		if info, err := describe(filepath.Join(dir, name)); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}
