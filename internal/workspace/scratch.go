package workspace

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/belay/belay/internal/proc"
)

// thisProcess begins the name of each of its scratch files.
var thisProcess = "scratch-" + rand.Text() + "-"

// scratchPath returns a new path, for what lasts only as long as one look or action. Its directory may not exist.
func scratchPath(ctx context.Context, host proc.Host) (string, error) {
	return objectDir(ctx, host, thisProcess+rand.Text())
}

// copyIndex returns the path of a copy of the index, which lasts until done is called.
// It also removes the scratch files that a crash has left on that machine.
func (r repository) copyIndex(ctx context.Context) (index string, done func(), err error) {
	if index, err = scratchPath(ctx, r.host); err != nil {
		return "", nil, err
	}
	done = func() { _ = r.host.Remove(context.WithoutCancel(ctx), index) }
	const sweep = `for each in "${2%/*}"/scratch-*; do case ${each##*/} in "$3"* | 'scratch-*') ;; *) rm -rf "$each" ;; esac; done; `
	if err := utility(ctx, r.host, "sh", "-c", sweep+copyIndexScript, "sh", r.index, index, thisProcess); err != nil {
		done()
		return "", nil, fmt.Errorf("copy the index of %s: %w", r.dir, err)
	}
	return index, done, nil
}

// copyIndexScript keeps the index's time, which git compares with the files'. A new repository has none to copy.
const copyIndexScript = `mkdir -p "${2%/*}" && if [ -e "$1" ]; then cp -p "$1" "$2"; fi`

func (r repository) copyIndexTo(ctx context.Context, path string) error {
	if err := utility(ctx, r.host, "sh", "-c", copyIndexScript, "sh", r.index, path); err != nil {
		return fmt.Errorf("copy the index of %s: %w", r.dir, err)
	}
	return nil
}
