// Package wire is what a server and its workers say to each other.
//
// A worker dials the server over TLS and sends a Hello. Once welcomed, it joins
// that connection to the NATS server that it embeds, and the Belay server is a
// NATS client of the worker's. So each worker has subjects and streams of its
// own, and no way to reach another's.
package wire

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
)

// Protocol is raised by any change that an older worker or server would
// misread. Hello and Welcome must stay readable to all.
const Protocol = 1

const (
	joinPrefix  = "belay_"
	dialTimeout = 3 * time.Second
	// GreetingTimeout bounds the TLS handshake, Hello and Welcome together.
	GreetingTimeout = 10 * time.Second
	maxGreeting     = 32 << 10
)

// Join is all that a worker needs in order to reach its server. It is a secret.
type Join struct {
	Addresses []string `json:"a"` // to try in turn
	Pin       string   `json:"p"` // of the server's certificate
	Name      string   `json:"n"`
	Secret    string   `json:"s"`
}

// Encode returns a join as one word that needs no quoting.
func (j Join) Encode() string {
	data, _ := json.Marshal(j) // only strings
	return joinPrefix + base64.RawURLEncoding.EncodeToString(data)
}

// ParseJoin undoes Encode.
func ParseJoin(text string) (Join, error) {
	var j Join
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), joinPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &j) != nil || len(j.Addresses) == 0 || j.Pin == "" || j.Secret == "" {
		return Join{}, errors.New("this is not a whole join string, as the server gives when a worker is added")
	}
	return j, nil
}

// Digest identifies a certificate or a secret.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Purpose is what a connection is for.
type Purpose string

// The purposes of a connection.
const (
	ForLink  Purpose = "link"  // NATS follows
	ForTools Purpose = "tools" // an agent's HTTP request to the server's MCP tools follows
	ForWill  Purpose = "will"  // the worker has died, and nothing follows
)

// Hello opens a connection.
type Hello struct {
	Protocol int     `json:"protocol"`
	Version  string  `json:"version"`
	Name     string  `json:"name"`
	Secret   string  `json:"secret"`
	Purpose  Purpose `json:"purpose"`
	// StoreID is the same each time that a worker starts on one data directory.
	StoreID string `json:"store_id"`
	// Instance differs each time that a worker starts.
	Instance string    `json:"instance"`
	Slots    int       `json:"slots"`
	Info     proc.Info `json:"info"`
}

// Welcome answers a Hello.
type Welcome struct {
	Refusal string `json:"refusal,omitempty"`
	// Revoked says that the refusal is for good.
	Revoked bool `json:"revoked,omitempty"`
}

// ErrRevoked means that the server does not know a worker's credential.
var ErrRevoked = errors.New("the server does not accept this join string: the worker has been removed")

// Dial returns a connection that the server has welcomed.
func (j Join) Dial(ctx context.Context, hello Hello) (net.Conn, error) {
	hello.Protocol, hello.Name, hello.Secret = Protocol, j.Name, j.Secret
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // the pin takes the place of an authority
		VerifyConnection: func(state tls.ConnectionState) error {
			if Digest(state.PeerCertificates[0].Raw) != j.Pin {
				return errors.New("its certificate is not the one in the join string")
			}
			return nil
		},
	}}
	var failures error
	for _, address := range j.Addresses {
		conn, err := dialer.DialContext(ctx, "tcp", address)
		if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
			err = errors.New("this is not the port of a server's --cluster-listen")
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", address, err))
			continue
		}
		if err := greet(ctx, conn, hello); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
	return nil, failures
}

func greet(ctx context.Context, conn net.Conn, hello Hello) error {
	ctx, cancel := context.WithTimeout(ctx, GreetingTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := WriteGreeting(conn, hello); err != nil {
		return err
	}
	var welcome Welcome
	switch err := ReadGreeting(conn, &welcome); {
	case err != nil:
		return err
	case welcome.Revoked:
		return ErrRevoked
	case welcome.Refusal != "":
		return fmt.Errorf("the server refused: %s", welcome.Refusal)
	default:
		return nil
	}
}

// WriteGreeting sends a Hello or a Welcome. The sender then waits, so a reader cannot read past it.
func WriteGreeting(w io.Writer, greeting any) error {
	data, err := json.Marshal(greeting)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// ReadGreeting receives a Hello or a Welcome.
func ReadGreeting(r io.Reader, greeting any) error {
	return json.NewDecoder(io.LimitReader(r, maxGreeting)).Decode(greeting)
}
