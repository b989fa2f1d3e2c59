// Package config holds the server's settings. Each comes from the first of a
// flag, its BELAY_ variable, the config file and its default.
package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// Server is the flags of the serve command, to be embedded in a kong grammar,
// which fills and validates it. A field added here is a key of the config file
// too. A check tag names one of the rules in check; a path tag makes the value absolute.
type Server struct {
	Listen       string        `env:"BELAY_LISTEN" default:"127.0.0.1:7420" check:"address" help:"Address to serve on."`
	DataDir      string        `env:"BELAY_DATA_DIR" path:"" placeholder:"DIR" help:"Where everything is kept (default: belay in your data directory)."`
	Config       string        `env:"BELAY_CONFIG" path:"" placeholder:"FILE" help:"TOML file with these settings and agent profiles."`
	MaxAgents    int           `env:"BELAY_MAX_AGENTS" default:"32" check:"positive" help:"Most agent processes alive at once."`
	IdleAfter    time.Duration `env:"BELAY_IDLE_AFTER" default:"15m" check:"positive" help:"When an idle session's process is released."`
	StallAfter   time.Duration `env:"BELAY_STALL_AFTER" default:"20m" check:"positive" help:"When a turn without progress counts as stalled."`
	StartTimeout time.Duration `env:"BELAY_START_TIMEOUT" default:"120s" check:"positive" help:"How long an agent may take to start."`
	BasePath     string        `env:"BELAY_BASE_PATH" check:"url-path" placeholder:"/PATH" help:"Serve everything below this path."`
	AllowHost    []string      `env:"BELAY_ALLOW_HOST" check:"hosts" placeholder:"HOST" help:"Further host names by which the server may be reached."`
	PublicURL    string        `env:"BELAY_PUBLIC_URL" check:"url" placeholder:"URL" help:"Where you open the UI, for the links in notifications."`
	TLSCert      string        `env:"BELAY_TLS_CERT" path:"" check:"file" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate."`
	TLSKey       string        `env:"BELAY_TLS_KEY" path:"" check:"file" placeholder:"FILE" help:"The certificate's private key."`
	LogLevel     string        `env:"BELAY_LOG_LEVEL" default:"info" enum:"debug,info,warn,error" help:"Least level to log: ${enum}."`

	ContinueAfterLimit bool          `env:"BELAY_CONTINUE_AFTER_LIMIT" help:"Have new sessions go on by themselves once a usage limit has lifted."`
	SnapshotWait       time.Duration `env:"BELAY_SNAPSHOT_WAIT" default:"3s" check:"positive" help:"How long a turn waits for a snapshot of its files."`
	SnapshotLimit      int           `env:"BELAY_SNAPSHOT_LIMIT" default:"512" check:"positive" placeholder:"MIB" help:"Most MiB of snapshots that one workspace keeps (default: ${default})."`

	KeepAgents       bool          `env:"BELAY_KEEP_AGENTS" help:"Run agents on a worker of the server's own, so that they outlast it."`
	KeepFor          time.Duration `env:"BELAY_KEEP_FOR" default:"1h" check:"positive" help:"How long kept agents go on without a server."`
	ClusterListen    string        `env:"BELAY_CLUSTER_LISTEN" check:"address" placeholder:"ADDR" help:"Address to accept workers on."`
	ClusterAdvertise string        `env:"BELAY_CLUSTER_ADVERTISE" check:"address" placeholder:"ADDR" help:"Address to put in join strings, if workers reach the server by another."`

	// Profiles are the config file's, in its order.
	Profiles []Profile `kong:"-"`

	file *file
}

// BeforeReset is a kong hook. It has an empty variable count as unset.
func (*Server) BeforeReset(ctx *kong.Context) error {
	for _, flag := range flagsOf(ctx) {
		if value, set := os.LookupEnv(flag.Envs[0]); set && value == "" {
			flag.Tag.Envs = nil
		}
	}
	return nil
}

// BeforeResolve is a kong hook. It reads the config file, and has kong consult it.
func (s *Server) BeforeResolve(ctx *kong.Context) error {
	flags := flagsOf(ctx)
	s.file = new(file)
	values := map[*kong.Flag]any{}
	if path, _ := ctx.FlagValue(flags["config"]).(string); path != "" {
		var err error
		if s.file, err = readFile(absolute(path)); err != nil {
			return err
		}
		values, s.Profiles = s.file.settings(flags), s.file.profiles()
		if err := s.file.err(); err != nil {
			return err
		}
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if value, ok := values[flag]; ok && os.Getenv(flag.Envs[0]) == "" {
			return value, nil
		}
		return nil, nil
	}))
	return nil
}

// AfterApply is a kong hook. It checks the settings and completes them: DataDir
// is absolute, BasePath is empty or like /x/y, and the host of PublicURL is allowed.
func (s *Server) AfterApply(ctx *kong.Context) error {
	var problems []error
	for _, flag := range ctx.Flags() {
		if flag.Tag.Has("path") && flag.Target.String() != "" {
			flag.Target.SetString(absolute(flag.Target.String()))
		}
		if err := check(flag, flag.Target); err != nil {
			problems = append(problems, fmt.Errorf("--%s (%s): %w", flag.Name, flag.Envs[0], err))
		}
	}
	if s.TLSCert != "" && s.TLSKey == "" {
		problems = append(problems, s.unpaired("tls-cert", "tls-key"))
	}
	if s.TLSKey != "" && s.TLSCert == "" {
		problems = append(problems, s.unpaired("tls-key", "tls-cert"))
	}
	if s.ClusterAdvertise != "" && s.ClusterListen == "" {
		problems = append(problems, s.unpaired("cluster-advertise", "cluster-listen"))
	}

	if s.BasePath = strings.Trim(s.BasePath, "/"); s.BasePath != "" {
		s.BasePath = "/" + s.BasePath
	}
	s.PublicURL = strings.TrimRight(s.PublicURL, "/")
	if public, err := url.Parse(s.PublicURL); err == nil && public.Host != "" {
		s.AllowHost = append(s.AllowHost, public.Host)
	}
	if s.DataDir == "" {
		var err error
		s.DataDir, err = DefaultDataDir()
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (s *Server) unpaired(given, missing string) error {
	for key := range s.file.document {
		if flagName(key) == given {
			return s.file.mistake([]string{key}, "needs %s too", missing)
		}
	}
	return fmt.Errorf("--%s needs --%s too", given, missing)
}

// flagsOf returns those of a command's flags that belong to Server, by name.
func flagsOf(ctx *kong.Context) map[string]*kong.Flag {
	ours := map[string]bool{}
	for field := range reflect.TypeFor[Server]().Fields() {
		ours[field.Tag.Get("env")] = true
	}
	flags := map[string]*kong.Flag{}
	for _, flag := range ctx.Flags() {
		if len(flag.Envs) > 0 && ours[flag.Envs[0]] {
			flags[flag.Name] = flag
		}
	}
	return flags
}
