package workers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/wire"
)

func (p *Pool) listen(ctx context.Context) error {
	path := filepath.Join(p.config.DataDir, "cluster.pem")
	certificate, err := loadCertificate(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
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

// loadCertificate makes one at first. Every join string pins it.
func loadCertificate(path string) (tls.Certificate, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = cluster.NewCertificate(); err == nil {
			err = writeDurably(path, text)
		}
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return cluster.ParseCertificate(text)
}

func writeDurably(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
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
