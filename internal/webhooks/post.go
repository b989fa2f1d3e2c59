package webhooks

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/internal/event"
)

// What a receiver may take, and send back.
const (
	replyTimeout = 15 * time.Second
	maxReply     = 64 << 10 // of headers, and again of body
)

func newClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		network := http.DefaultTransport.(*http.Transport).Clone()
		network.MaxResponseHeaderBytes = maxReply
		transport = network
	}
	return &http.Client{
		Transport: transport, Timeout: replyTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// reply is how an attempt went. It holds none of the receiver's own words, which may repeat the URL.
type reply struct {
	status     int
	problem    string // empty on success
	retryAfter time.Duration
}

func (m *Manager) post(ctx context.Context, hook receiver, d delivery) reply {
	request, err := m.newRequest(ctx, hook, d)
	if err != nil {
		return failure(err)
	}
	response, err := m.client.Do(request)
	if err != nil {
		return failure(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReply) // so that the connection can be used again

	status := response.StatusCode
	answer := reply{status: status, retryAfter: retryAfter(response.Header.Get("Retry-After"), time.Now())}
	if status/100 != 2 {
		answer.problem = fmt.Sprintf("it answered %d %s", status, http.StatusText(status))
	}
	if status/100 == 3 {
		answer.problem += ", and redirects are not followed"
	}
	return answer
}

func (m *Manager) newRequest(ctx context.Context, hook receiver, d delivery) (*http.Request, error) {
	header, body, err := hook.Format.encode(d.Notice)
	if err != nil {
		return nil, err
	}
	signer, err := standard.NewWebhook(hook.Secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(d.ID, now, body)
	if err != nil {
		return nil, err
	}
	header.Set("Webhook-Id", d.ID)
	header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	header.Set("Webhook-Signature", signature)
	header.Set("User-Agent", "Belay/"+m.config.Version)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header["Idempotency-Key"] = nil // it is not sent, but lets net/http try again when a kept connection has closed
	return request, nil
}

// failure words an error without its URL.
func failure(err error) reply {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		if withURL.Timeout() {
			return reply{problem: fmt.Sprintf("it did not answer within %s", replyTimeout)}
		}
		err = withURL.Err
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return reply{problem: event.Clip(err.Error(), 300)}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return reply{problem: event.Clip(untrusted.Error(), 300)}
	}
	return reply{problem: "it gave no valid HTTP reply"} // the error would quote what it gave
}

// retryAfter reads that header, which has seconds or a date. It returns 0 if there is none, and at most tryFor.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, tryFor)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), tryFor)
	}
	return 0
}
