package core_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/batches"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/webhooks"
)

// network stands in for every receiver. One answers 200 unless it has a handler.
type network struct {
	mu       sync.Mutex
	posts    []post
	handlers map[string]http.HandlerFunc // by host
}

type post struct {
	host   string
	header http.Header
	body   string
	at     time.Time
}

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	n.mu.Lock()
	n.posts = append(n.posts, post{request.URL.Host, request.Header, string(body), time.Now()})
	handler := n.handlers[request.URL.Host]
	n.mu.Unlock()
	reply := httptest.NewRecorder()
	if handler != nil {
		handler(reply, request)
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func (n *network) answer(host string, handler http.HandlerFunc) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[host] = handler
}

// take returns what a host has been sent since it was last asked.
func (n *network) take(host string) (taken []post) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var others []post
	for _, p := range n.posts {
		if p.host == host {
			taken = append(taken, p)
		} else {
			others = append(others, p)
		}
	}
	n.posts = others
	return taken
}

// told returns one field of each notice that the usual receiver has been sent since it was last asked.
func (n *network) told(field string) (values []string) {
	for _, p := range n.take("phone.test") {
		values = append(values, gjson.Get(p.body, field).String())
	}
	return values
}

// withWebhook runs a test on a server that has a JSON webhook at phone.test.
func withWebhook(t *testing.T, test func(t *testing.T, s *server, net *network, hook webhooks.AddedWebhook)) {
	t.Helper()
	inBubble(t, func(t *testing.T, s *server) {
		net := &network{handlers: map[string]http.HandlerFunc{}}
		s.config.Transport, s.config.PublicURL = net, "https://belay.test/tools"
		s.restart()
		test(t, s, net, s.addWebhook(webhooks.NewWebhook{URL: "https://phone.test/secret-path"}))
	})
}

func (s *server) addWebhook(request webhooks.NewWebhook) webhooks.AddedWebhook {
	hook, err := s.Webhooks.Add(request)
	require.NoError(s.t, err)
	return hook
}

func (s *server) deliveries(id string) []webhooks.Delivery {
	list, _, err := s.Webhooks.Deliveries(id, blocks.Page{Limit: 1000})
	require.NoError(s.t, err)
	return list
}

func (s *server) finishOneTurn() {
	s.send(s.newSession(), "work")
	s.succeed()
}

func refuseWith(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
	}
}

func TestANoticeIsSignedLinkedAndHoldsNoPrompt(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, hook webhooks.AddedWebhook) {
		s.addWebhook(webhooks.NewWebhook{URL: "http://names.test", Names: true})
		s.addWebhook(webhooks.NewWebhook{URL: "http://failures.test", Events: []webhooks.Type{webhooks.BlockFailed}})
		id := s.newSession()
		s.send(id, "private words", "more")
		s.succeed()
		assert.Empty(t, net.take("phone.test"), "it still has work")
		s.succeed()

		posts := net.take("phone.test")
		require.Len(t, posts, 1)
		verifier, err := standard.NewWebhook(hook.Secret)
		require.NoError(t, err)
		require.NoError(t, verifier.Verify([]byte(posts[0].body), posts[0].header))
		notice := gjson.Parse(posts[0].body)
		assert.Equal(t, "block.done", notice.Get("type").Str)
		assert.Equal(t, id, notice.Get("data.block_id").Str)
		assert.Equal(t, "https://belay.test/tools/#/b/"+id, notice.Get("data.url").Str)
		assert.NotContains(t, posts[0].body, "private")
		assert.Contains(t, net.take("names.test")[0].body, `"name":"private words"`)
		assert.Empty(t, net.take("failures.test"))

		s.run(runspec.Spec{Prompt: "private words", Name: "nightly"})
		s.do(func() { s.agent().finish(event.Failed(event.CodeModelError, "private answer")) })
		body := net.take("failures.test")[0].body
		assert.Contains(t, body, `"name":"nightly"`)
		assert.Contains(t, body, `"code":"model_error"`)
		assert.NotContains(t, body, "private")
	})
}

func TestAForksNameIsAsPrivateAsTheOneThatItRepeats(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		unnamed, named := s.newSession(), s.session(engine.NewSession{Name: "nightly"})
		s.send(unnamed, "private words")
		s.succeed()
		net.told("type")
		for _, fork := range [][2]string{{unnamed, ""}, {unnamed, "private words (fork 2)"}, {unnamed, "my own"}, {named, ""}} {
			b, err := s.Engine.Fork(t.Context(), fork[0], engine.NewFork{Name: fork[1]})
			require.NoError(t, err)
			s.send(b.ID, "work")
			s.succeed()
		}
		assert.Equal(t, []string{"", "", "my own", "nightly (fork)"}, net.told("data.name"))
	})
}

func TestWhatAPersonEndsIsNoNews(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		id := s.newSession()
		s.send(id, "one")
		s.succeed()
		net.told("type")

		s.send(id, "two")
		s.stop(id)
		s.send(s.newSession(), "takes the slot")
		s.send(id, "three")
		require.NoError(t, s.Engine.Withdraw(t.Context(), id, "three"))
		s.sleep(time.Minute)
		assert.Empty(t, net.told("type"))
	})
}

func TestATreeIsOneNotice(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		lead := s.newLead()
		s.send(lead, "lead")
		s.spawn(lead, "a", "b")
		for s.block(lead).HasWork() {
			assert.Empty(t, net.told("type"))
			s.succeed()
		}
		assert.Equal(t, []string{lead}, net.told("data.block_id"))

		s.send(lead, "again")
		s.spawn(lead, "c", "d")
		s.crash()
		assert.Equal(t, []string{"block.interrupted"}, net.told("type"))
	})
}

func TestALimitIsToldOnceUntilItIsPassed(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		id, lifts := s.newSession(), time.Now().Add(time.Hour).UTC()
		meet := func(text string) {
			s.send(id, text)
			s.do(func() { s.agent().finish(limited(&lifts)) })
		}
		meet("one")
		meet("two")
		assert.Equal(t, []string{lifts.Format(time.RFC3339)}, net.told("data.until"))
		s.send(id, "three")
		s.succeed()
		meet("four")
		assert.Equal(t, []string{"block.done", "block.limited"}, net.told("type"))
	})
}

func TestABatchIsOneNoticeForItsPauseAndOneForItsEnd(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		request := batches.NewBatch{Name: "eval", Defaults: runspec.Spec{Agent: "demo"}, Concurrency: new(1)}
		for range 3 {
			request.Items = append(request.Items, batches.RawItem{RawMessage: []byte(`{"prompt":"work"}`)})
		}
		_, err := s.Batches.CreateBatch(t.Context(), request)
		require.NoError(t, err)
		s.sleep(0)
		for range 2 {
			s.do(func() { s.agent().finish(limited(new(time.Now().Add(time.Hour)))) })
			s.sleep(time.Hour + time.Minute)
		}
		assert.Equal(t, []string{"batch.paused"}, net.told("type"))
		for range 3 {
			s.succeed()
			s.sleep(time.Second)
		}
		assert.Equal(t, []string{"3"}, net.told("data.counts.ok"))
	})
}

func TestARequestIsToldOnlyIfItStaysOpenAndIsNeverDropped(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		id := s.newSession()
		s.send(id, "work")
		ask := func(request string) {
			a, line := s.agent(), object{"request": agent.Request{ID: request, Kind: "permission"}}
			s.do(func() { s.host.set(func() { a.print(line) }) })
		}
		allowOldest := func() {
			_, err := s.Engine.Answer(t.Context(), id, s.block(id).Requests[0].RequestID, turn.Decision{Decision: "allow"})
			require.NoError(t, err)
		}
		ask("quick")
		s.sleep(5 * time.Second)
		allowOldest()
		s.sleep(time.Minute)
		assert.Empty(t, net.told("type"))

		ask("first")
		ask("with it")
		s.sleep(time.Minute)
		assert.Equal(t, []string{"block.needs_input"}, net.told("type"))
		ask("later")
		s.sleep(time.Minute)
		assert.Empty(t, net.told("type"), "the person has yet to come for the first")
		allowOldest()
		allowOldest()
		s.sleep(time.Minute)
		assert.Equal(t, []string{"block.needs_input"}, net.told("type"))
	})
}

func TestADeliveryKeepsItsIDAcrossACrashAndIsGivenUpAfterADay(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, hook webhooks.AddedWebhook) {
		net.answer("phone.test", refuseWith(http.StatusInternalServerError))
		s.finishOneTurn()
		s.crash()
		net.answer("phone.test", nil)
		s.sleep(time.Minute)
		posts := net.take("phone.test")
		require.Len(t, posts, 2)
		assert.Equal(t, posts[0].header.Get("Webhook-Id"), posts[1].header.Get("Webhook-Id"))
		assert.Equal(t, posts[0].body, posts[1].body)
		assert.Equal(t, webhooks.Delivered, s.deliveries(hook.ID)[0].State)

		net.answer("phone.test", refuseWith(http.StatusFound, "Location", "http://elsewhere.test"))
		s.finishOneTurn()
		s.sleep(48 * time.Hour)
		posts = net.take("phone.test")
		assert.InDelta(t, 24.5, posts[len(posts)-1].at.Sub(posts[0].at).Hours(), 0.5)
		assert.Less(t, len(posts), 70)
		assert.Empty(t, net.take("elsewhere.test"))
		assert.Equal(t, webhooks.Failed, s.deliveries(hook.ID)[0].State)
		assert.NotContains(t, s.log.String(), "secret-path")
	})
}

func TestRetryAfterHoldsTheWholeWebhookAcrossARestart(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		net.answer("phone.test", refuseWith(http.StatusTooManyRequests, "Retry-After", "600"))
		s.finishOneTurn()
		net.answer("phone.test", nil)
		s.finishOneTurn()
		s.restart()
		s.sleep(599 * time.Second)
		assert.Len(t, net.take("phone.test"), 1)
		s.sleep(2 * time.Second)
		assert.Len(t, net.take("phone.test"), 2)
	})
}

func TestABacklogForADeadReceiverIsGivenUpAndGivesItsSpaceBack(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, hook webhooks.AddedWebhook) {
		pages := func() (n int) {
			require.NoError(t, s.Env.DB.Read.Get(&n, `PRAGMA page_count`))
			return n
		}
		net.answer("phone.test", refuseWith(http.StatusServiceUnavailable, "Retry-After", "3600"))
		s.finishOneTurn()
		empty := pages()
		s.exec(`WITH RECURSIVE copies (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < 5000)
			INSERT INTO deliveries (webhook_id, id, notice, state, not_before) SELECT webhook_id, 'msg_' || i, notice, state, not_before FROM deliveries, copies`)
		full := pages()

		s.sleep(26 * time.Hour)
		assert.Less(t, len(s.deliveries(hook.ID)), 250)
		assert.Less(t, pages()-empty, (full-empty)/5)
	})
}

func TestAReceiverThatHangsDelaysNoOther(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		dead := s.addWebhook(webhooks.NewWebhook{URL: "http://user:hunter2@dead.test/secret-path"})
		net.answer("dead.test", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s.finishOneTurn()
		s.finishOneTurn()
		assert.Len(t, net.take("phone.test"), 2)

		s.sleep(16 * time.Second)
		assert.Equal(t, "it did not answer within 15s", s.deliveries(dead.ID)[1].Error)
		require.NoError(t, s.Webhooks.Remove(dead.ID))
		net.take("dead.test")
		s.sleep(time.Hour)
		assert.Empty(t, net.take("dead.test"))
	})
}

func TestANameStaysTextOnAPhone(t *testing.T) {
	withWebhook(t, func(t *testing.T, s *server, net *network, _ webhooks.AddedWebhook) {
		s.addWebhook(webhooks.NewWebhook{URL: "http://ntfy.test/topic", Format: webhooks.FormatNtfy})
		s.addWebhook(webhooks.NewWebhook{URL: "http://slack.test/hook", Format: webhooks.FormatSlack})
		id := s.session(engine.NewSession{Name: "Größe <!channel> & *x*\r\nX-Email: a@b.test"})
		s.send(id, "work")
		s.succeed()

		ntfy := net.take("ntfy.test")[0]
		assert.True(t, strings.HasPrefix(ntfy.body, "Größe <!channel> & *x*"), ntfy.body)
		assert.Equal(t, "Done", ntfy.header.Get("X-Title"))
		assert.Equal(t, "https://belay.test/tools/#/b/"+id, ntfy.header.Get("X-Click"))
		assert.Empty(t, ntfy.header.Get("X-Email"))
		slack := gjson.Parse(net.take("slack.test")[0].body)
		assert.Contains(t, slack.Get("text").Str, "Done: Größe &lt;!channel&gt; &amp; *x*")
		assert.Equal(t, "false", slack.Get("mrkdwn").Raw)
	})
}
