package turn

import (
	"context"
	"time"

	"github.com/belay/belay/internal/proc"
)

// linkTimeout bounds the look for links, after which a person is asked.
const linkTimeout = 10 * time.Second

// Linked asks a shell, since Stat takes a dangling link for no file, and a write would follow it.
func (s sink) Linked(paths []string) bool {
	const noLinks = `for file; do [ ! -L "$file" ] || exit 1; done`
	host, err := s.p.env.Hosts.Host(s.p.worker)
	if err != nil {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), linkTimeout)
	defer cancel()
	out, err := host.Run(ctx, proc.Command{Path: "/bin/sh", Args: append([]string{"-c", noLinks, "sh"}, paths...), Dir: "/"})
	return err != nil || out.Code != 0
}
