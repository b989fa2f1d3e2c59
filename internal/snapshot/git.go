package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// git runs git in one directory of this machine.
type git struct {
	dir string
	env []string
}

// inherited are the variables that would lead git elsewhere, as in a server that was started from a hook.
var inherited = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// settings keep git from writing or running anything, and from overlooking a change for the sake of speed.
var settings = []string{
	"--no-optional-locks", "--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=",
	"-c", "core.fileMode=true", "-c", "core.trustctime=true", "-c", "core.checkStat=default",
}

func (g git) command(input string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", slices.Concat(settings, args)...)
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(inherited, name)
	})
	cmd.Dir, cmd.Env = g.dir, slices.Concat(own, g.env, []string{"GIT_NO_LAZY_FETCH=1"})
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return cmd
}

// run returns the output of a command that must succeed.
func (g git) run(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := g.command(input, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return string(out), nil
}

// records runs a command that ends each record with a NUL.
func (g git) records(args ...string) ([]string, error) {
	out, err := g.run("", args...)
	fields := strings.Split(out, "\x00")
	return fields[:len(fields)-1], err
}

// read passes the content of each object to use, in order.
func (g git) read(ids []ID, use func(i int, content []byte) error) error {
	if len(ids) == 0 {
		return nil
	}
	cmd := g.command(lines(ids), "cat-file", "--batch")
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer cmd.Wait() //nolint:errcheck // a failure shows as output that is missing
	defer pipe.Close()
	out := bufio.NewReader(pipe)
	for i := range ids {
		content, err := readObject(out)
		if err != nil {
			return err
		}
		if err := use(i, content); err != nil {
			return err
		}
	}
	return nil
}

var errGone = fault.New(fault.Conflict, CodeGone, "part of the snapshot is no longer kept")

// readObject takes one answer of git cat-file --batch.
func readObject(out *bufio.Reader) ([]byte, error) {
	header, _ := out.ReadString('\n') // one that is cut short is no header
	if strings.HasSuffix(header, " missing\n") {
		return nil, errGone
	}
	var id, kind string
	var size uint32
	if _, err := fmt.Sscanln(header, &id, &kind, &size); err != nil || size > maxBytes {
		return nil, fmt.Errorf("git cat-file gave %q in place of an object", header)
	}
	content := make([]byte, int(size)+len("\n"))
	if _, err := io.ReadFull(out, content); err != nil {
		return nil, fmt.Errorf("read the object %s: %w", id, err)
	}
	return content[:size], nil
}

func lines(ids []ID) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(string(id) + "\n")
	}
	return text.String()
}
