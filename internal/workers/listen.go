package workers

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/db"
)

func (p *Pool) listen(ctx context.Context) error {
	certificate, err := p.loadCertificate()
	if err != nil {
		return fmt.Errorf("the certificate for workers: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.config.Listen)
	if err != nil {
		return fmt.Errorf("--cluster-listen: %w", err)
	}
	p.invitation = &wire.Join{Addresses: p.addresses(listener.Addr().(*net.TCPAddr)), Pin: wire.Digest(certificate.Certificate[0])}
	p.hub.Serve(listener, certificate)
	p.config.Log.Info().Stringer("address", listener.Addr()).Msg("accepting workers")
	return nil
}

// loadCertificate makes one at first.
func (p *Pool) loadCertificate() (tls.Certificate, error) {
	var text []byte
	err := p.config.DB.Read.Get(&text, `SELECT pem FROM cluster_certificate`)
	if errors.Is(err, sql.ErrNoRows) {
		if text, err = cluster.NewCertificate(); err == nil {
			err = p.config.DB.Write(func(tx *db.Tx) error { return tx.Do(`INSERT INTO cluster_certificate (pem) VALUES (?)`, text) })
		}
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return cluster.ParseCertificate(text)
}

// addresses returns where workers should look for the server. If it listens on
// every address, they try loopback, which is refused at once elsewhere, and then each of the others.
func (p *Pool) addresses(bound *net.TCPAddr) []string {
	if p.config.Advertise != "" {
		return []string{p.config.Advertise}
	}
	port := strconv.Itoa(bound.Port)
	if host, _, _ := net.SplitHostPort(p.config.Listen); !bound.IP.IsUnspecified() {
		return []string{net.JoinHostPort(host, port)}
	}
	addresses := []string{net.JoinHostPort("127.0.0.1", port)}
	own, _ := net.InterfaceAddrs() // without them, the worker can be given --server
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, net.JoinHostPort(network.IP.String(), port))
		}
	}
	return addresses
}
