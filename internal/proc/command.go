package proc

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc/keeper"
)

// settingsPrefix begins the names of Belay's own variables, which hold its token.
const settingsPrefix = "BELAY_"

// Getenv implements Host.
func (l *Local) Getenv(_ context.Context, name string) (string, error) {
	return Environment(Command{})[name], nil
}

// LookPath implements Host.
func (l *Local) LookPath(_ context.Context, command string) (string, error) {
	return resolve(command, l.info.WorkDir, os.Getenv("PATH"))
}

func (l *Local) job(spec Spec) (keeper.Job, error) {
	id := cmp.Or(spec.ID, rand.Text())
	for _, name := range append(slices.Collect(maps.Keys(spec.Files)), id) {
		if name != filepath.Base(name) || !filepath.IsLocal(name) || name == "." {
			return keeper.Job{}, fmt.Errorf("%q is not a file name", name)
		}
	}
	job := keeper.Job{
		Dir:      within(l.info.WorkDir, spec.Dir),
		StateDir: filepath.Join(l.stateRoot, id),
		Files:    spec.Files,
		Timeout:  spec.Timeout,
		Brief:    spec.Brief,
	}
	if info, err := os.Stat(job.Dir); err != nil || !info.IsDir() {
		return keeper.Job{}, fmt.Errorf("%s: %w", job.Dir, ErrNoDir)
	}
	env := Environment(spec.Command)
	env["PWD"] = job.Dir
	var err error
	if job.Path, err = resolve(spec.Path, job.Dir, env["PATH"]); err != nil {
		return keeper.Job{}, err
	}
	if filepath.IsAbs(spec.Path) {
		// A version manager keeps the interpreter beside the script. It comes last, so that it hides no other command.
		env["PATH"] = withEntries(env["PATH"], string(filepath.ListSeparator), filepath.Dir(spec.Path))
	}
	job.Argv = []string{job.Path}
	if spec.Path == Self {
		job.Argv[0] = os.Args[0]
	}
	expand := strings.NewReplacer(FilesDir, keeper.FilesDir(job.StateDir)).Replace
	for _, arg := range spec.Args {
		job.Argv = append(job.Argv, expand(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		job.Env = append(job.Env, name+"="+expand(env[name]))
	}
	return job, nil
}

// Environment returns the variables that a command would get on this machine.
func Environment(command Command) map[string]string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, settingsPrefix) && !slices.Contains(command.Unset, name) {
			env[name] = value
		}
	}
	maps.Copy(env, command.Env)
	bypassProxy(env, command.Direct)
	return env
}

// bypassProxy exempts hosts from the environment's proxy, if it has one. Programs differ in
// which spelling of each variable they read first, so both are set.
func bypassProxy(env map[string]string, hosts []string) {
	proxied := slices.ContainsFunc([]string{"http_proxy", "https_proxy", "all_proxy"}, func(name string) bool {
		return env[name] != "" || env[strings.ToUpper(name)] != ""
	})
	if !proxied || len(hosts) == 0 {
		return
	}
	lower, upper := env["no_proxy"], env["NO_PROXY"]
	for name, exempt := range map[string]string{"no_proxy": cmp.Or(lower, upper), "NO_PROXY": cmp.Or(upper, lower)} {
		if exempt != "*" { // which means all hosts only when it stands alone
			exempt = withEntries(exempt, ",", hosts...)
		}
		env[name] = exempt
	}
}

// withEntries adds to the end of a list those entries that it lacks.
func withEntries(list, separator string, entries ...string) string {
	for _, entry := range entries {
		if list == "" {
			list = entry
		} else if !slices.Contains(strings.Split(list, separator), entry) {
			list += separator + entry
		}
	}
	return list
}

// resolve finds a command. Relative entries of PATH are passed over, or a
// project could supply its own git or its own agent.
func resolve(command, dir, searchPath string) (string, error) {
	if command == Self {
		return keeper.Executable()
	}
	var candidates []string
	if strings.Contains(command, "/") {
		candidates = []string{within(dir, command)}
	} else {
		for _, entry := range filepath.SplitList(searchPath) {
			if filepath.IsAbs(entry) {
				candidates = append(candidates, filepath.Join(entry, command))
			}
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%s: %w", command, ErrNoCommand)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
