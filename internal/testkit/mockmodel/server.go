package mockmodel

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/event"
)

// patience bounds a test's wait for a CLI, which may start slowly on a busy machine.
const patience = 90 * time.Second

// Server is a mock model on loopback. Besides the model APIs it serves
//
//	GET  /mock/requests     every Request so far
//	POST /mock/gates/NAME   opens the gate
//	POST /mock/when         is When, given ?text= and &script=
type Server struct {
	URL string

	http   *httptest.Server
	closed chan struct{}

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced at every change
	requests  []Request
	usage     event.Usage
	gates     map[string]gate
	faults    map[string]int    // how often each scripted fault was reached
	firstSeen map[string]string // by script, the text that first held it
	standing  []standingScript
}

type gate struct {
	open     bool
	arrivals int
}

// standingScript answers prompts that hold a text and no script of their own.
type standingScript struct{ text, script string }

// Start returns a server that lasts as long as the test.
func Start(t testing.TB) *Server {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// New returns a server that is listening.
func New() *Server {
	s := &Server{
		closed:    make(chan struct{}),
		changed:   make(chan struct{}),
		gates:     map[string]gate{},
		faults:    map[string]int{},
		firstSeen: map[string]string{},
	}
	mux := http.NewServeMux()
	s.serveControls(mux)
	s.serveAnthropic(mux)
	s.serveGemini(mux)
	s.serveOpenAI(mux)
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close cuts every reply short and stops the server.
func (s *Server) Close() {
	close(s.closed)
	s.http.CloseClientConnections()
	s.http.Close()
}

// Requests returns the model calls so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the newest model call, and fails the test if there was none.
func (s *Server) LastRequest(t testing.TB) Request {
	t.Helper()
	requests := s.Requests()
	if len(requests) == 0 {
		t.Fatal("the model was never called")
	}
	return requests[len(requests)-1]
}

// Usage returns the tokens of all the replies that were served to their end.
func (s *Server) Usage() event.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// When plays script for every prompt that contains text and has no script of its own.
func (s *Server) When(text, script string) {
	s.change(func() { s.standing = append(s.standing, standingScript{text, script}) })
}

// Open opens a gate for good.
func (s *Server) Open(name string) {
	s.change(func() { s.gates[name] = gate{open: true, arrivals: s.gates[name].arrivals} })
}

// AwaitGate waits until a reply has reached the gate.
func (s *Server) AwaitGate(t testing.TB, name string) {
	t.Helper()
	s.AwaitArrivals(t, name, 1)
}

// AwaitArrivals waits until n replies have reached the gate.
func (s *Server) AwaitArrivals(t testing.TB, name string, n int) {
	t.Helper()
	if !s.await(nil, time.After(patience), func() bool { return s.gates[name].arrivals >= n }) {
		t.Fatalf("fewer than %d replies reached the gate %q", n, name)
	}
}

// AwaitRequest waits for a model call whose conversation contains text, and returns the first.
func (s *Server) AwaitRequest(t testing.TB, text string) Request {
	t.Helper()
	var found Request
	if !s.await(nil, time.After(patience), func() bool {
		i := slices.IndexFunc(s.requests, func(r Request) bool { return r.Contains(text) })
		if i >= 0 {
			found = s.requests[i]
		}
		return i >= 0
	}) {
		t.Fatalf("no model call contained %q", text)
	}
	return found
}

func (s *Server) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await reports whether condition, which runs under the lock, came true in time.
func (s *Server) await(cancelled <-chan struct{}, timeout <-chan time.Time, condition func() bool) bool {
	for {
		s.mu.Lock()
		met, changed := condition(), s.changed
		s.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-changed:
			continue
		case <-cancelled:
		case <-timeout:
		case <-s.closed:
		}
		return false
	}
}

func (s *Server) serveControls(mux *http.ServeMux) {
	mux.HandleFunc("GET /mock/requests", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, append([]Request{}, s.Requests()...))
	})
	mux.HandleFunc("POST /mock/gates/{name}", func(_ http.ResponseWriter, r *http.Request) {
		s.Open(r.PathValue("name"))
	})
	mux.HandleFunc("POST /mock/when", func(_ http.ResponseWriter, r *http.Request) {
		s.When(r.URL.Query().Get("text"), r.URL.Query().Get("script"))
	})
}

// dialect reads one API's request, whose Path, Header and Body are set, into
// its other fields. It returns the means to answer it.
type dialect func(w http.ResponseWriter, request *Request) reply

// check answers a request that the real service would refuse, and reports whether it did.
type check func(w http.ResponseWriter, request Request) (refused bool)

// handle returns the handler of an API's model calls. A refused request is recorded, and plays no script.
func (s *Server) handle(decode dialect, refuses check) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !json.Valid(body) {
			http.Error(w, "the body is not JSON", http.StatusBadRequest)
			return
		}
		request := Request{Path: r.URL.Path, Header: r.Header, Body: body}
		answer := decode(w, &request)
		if refuses(w, request) {
			s.change(func() { s.requests = append(s.requests, request) })
			return
		}
		p := player{server: s, w: w, cancelled: r.Context().Done(), request: request, reply: answer}
		var actions []action
		s.change(func() {
			s.requests = append(s.requests, request)
			p.script, actions = s.nextActions(request)
		})
		p.play(actions)
	}
}

// object is a JSON object to encode.
type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(event.JSON(value))
}

// writeEvent sends one server-sent event at once. Its name may be empty.
func writeEvent(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		_, _ = io.WriteString(w, "event: "+name+"\n")
	}
	_, _ = io.WriteString(w, "data: "+string(event.JSON(data))+"\n\n")
	_ = http.NewResponseController(w).Flush()
}
