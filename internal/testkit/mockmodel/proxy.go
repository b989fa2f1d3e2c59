package mockmodel

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Proxy returns the URL of an HTTP proxy that takes host for the model, and refuses every other.
func (s *Server) Proxy(t testing.TB, host string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host != host:
			http.Error(w, "the proxy cannot reach "+r.Host, http.StatusBadGateway)
		case r.Method == http.MethodConnect:
			s.tunnel(w)
		default:
			s.http.Config.Handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL
}

// tunnel joins a client's connection to the model, until either end closes.
func (s *Server) tunnel(w http.ResponseWriter) {
	model, err := net.Dial("tcp", s.http.Listener.Addr().String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer model.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(model, buffered)
		_ = model.Close()
	}()
	_, _ = io.Copy(client, model)
}
