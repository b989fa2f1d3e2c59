package mockmodel

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Subscription is the mock model behind the usage limit of Anthropic and of OpenAI. Claude Code
// takes it for one only if it is logged in with CLAUDE_CODE_OAUTH_TOKEN.
type Subscription struct {
	URL string

	mu      sync.Mutex
	resets  time.Time // zero while the limit is not reached
	refused []Request
}

// Subscribe returns a subscription, with its limit yet to be reached, that lasts as long as the test.
func (s *Server) Subscribe(t testing.TB) *Subscription {
	plan := new(Subscription)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCall := r.URL.Path == "/v1/messages" || r.URL.Path == "/v1/responses"; !isCall || !plan.refuse(w, r) {
			s.http.Config.Handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	plan.URL = front.URL
	return plan
}

// Exhaust has every call refused until Renew, and told that the limit resets at a time.
func (p *Subscription) Exhaust(resets time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resets = resets
}

// Renew lifts the limit.
func (p *Subscription) Renew() { p.Exhaust(time.Time{}) }

// Refused returns the calls that met the limit. They are not among the model's Requests.
func (p *Subscription) Refused() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}

// refuse answers a call if the limit is reached, and reports whether it was.
func (p *Subscription) refuse(w http.ResponseWriter, r *http.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resets.IsZero() {
		return false
	}
	body, _ := io.ReadAll(r.Body) // a call that was cut is refused all the same
	request := Request{Path: r.URL.Path, Header: r.Header, Body: body}
	if r.URL.Path == "/v1/responses" {
		refuseAsOpenAI(w, &request, p.resets)
	} else {
		refuseAsAnthropic(w, &request, p.resets)
	}
	p.refused = append(p.refused, request)
	return true
}

func refuseAsAnthropic(w http.ResponseWriter, request *Request, resets time.Time) {
	answer := decodeAnthropic(w, request)
	unix := strconv.FormatInt(resets.Unix(), 10)
	for name, value := range map[string]string{
		"status": "rejected", "reset": unix, "representative-claim": "five_hour", "5h-reset": unix, "5h-utilization": "1.0",
	} {
		w.Header().Set("anthropic-ratelimit-unified-"+name, value)
	}
	answer.fail(http.StatusTooManyRequests)
}

func refuseAsOpenAI(w http.ResponseWriter, request *Request, resets time.Time) {
	decodeOpenAI(w, request)
	for name, value := range map[string]string{"used-percent": "100", "window-minutes": "300", "reset-at": strconv.FormatInt(resets.Unix(), 10)} {
		w.Header().Set("x-codex-primary-"+name, value)
	}
	writeJSON(w, http.StatusTooManyRequests, object{"error": object{
		"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus", "resets_at": resets.Unix(),
	}})
}
