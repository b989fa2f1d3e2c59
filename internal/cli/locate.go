package cli

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/config"
)

// Server is the flags that say which server a command speaks to.
type Server struct {
	URL     string `env:"BELAY_URL" help:"The server (default: the one that runs on the data directory). Its token is taken from BELAY_TOKEN."`
	DataDir string `type:"path" placeholder:"DIR" help:"The local server's data directory, if it is not the usual one."`
}

// address is where a server is, and how to get in.
type address struct {
	URL         string `json:"url"`
	PID         int    `json:"pid"`
	Certificate []byte `json:"certificate"`

	token string
	local bool // it sees the same files as this program
}

func (s Server) dataDir() (string, error) {
	if s.DataDir != "" {
		return s.DataDir, nil
	}
	return config.FindDataDir()
}

func (s Server) locate() (a address, err error) {
	if s.URL == "" {
		a, err = s.advertised()
	} else {
		a, err = parseAddress(s.URL)
	}
	if err == nil {
		a.token, err = s.token(a.local)
	}
	return a, err
}

func parseAddress(text string) (address, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return address{}, exit(exitRefused, "--url: %q is not like http://127.0.0.1:7420", text)
	}
	host := parsed.Hostname()
	return address{URL: strings.TrimRight(text, "/"), local: host == "localhost" || net.ParseIP(host).IsLoopback()}, nil
}

// advertised reads what a running server keeps in its data directory. One that
// was killed leaves that behind, and its port may be a stranger's by now.
func (s Server) advertised() (address, error) {
	dir, err := s.dataDir()
	if err != nil {
		return address{}, refused(err)
	}
	a := address{local: true}
	data, err := os.ReadFile(filepath.Join(dir, "server.json"))
	if errors.Is(err, os.ErrPermission) {
		return a, exit(exitNoServer, "%v", err)
	}
	if err != nil || json.Unmarshal(data, &a) != nil || a.PID <= 0 || errors.Is(syscall.Kill(a.PID, 0), syscall.ESRCH) {
		return a, exit(exitNoServer, "no server is running on %s: start one with `belay serve`, or give --data-dir or --url", dir)
	}
	return a, nil
}

// token returns BELAY_TOKEN or, for a local server only, the one in the data directory.
func (s Server) token(local bool) (string, error) {
	token := strings.TrimSpace(os.Getenv("BELAY_TOKEN"))
	if dir, err := s.dataDir(); token == "" && local && err == nil {
		stored, _ := os.ReadFile(filepath.Join(dir, "token")) // there is none if the server was given one
		token = strings.TrimSpace(string(stored))
	}
	if token == "" {
		return "", exit(exitNoServer, "no token was found: set BELAY_TOKEN to the server's, or give its --data-dir")
	}
	return token, nil
}

// client reaches a local server without a proxy, and trusts exactly the
// certificate that it advertises, which is seldom made out to 127.0.0.1.
func (a address) client() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	if a.local {
		transport.Proxy = nil
	}
	if a.Certificate != nil {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, a.Certificate) {
				return errors.New("its certificate is not the one that the server advertised")
			}
			return nil
		}}
	}
	return &http.Client{Transport: transport}
}
