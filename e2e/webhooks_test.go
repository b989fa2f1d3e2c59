package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/testkit"
)

// receiver is a JSON webhook on loopback that checks every signature. It answers 503 until it is up.
type receiver struct {
	t    *testing.T
	s    *testkit.Server
	path string
	up   atomic.Bool

	mu      sync.Mutex
	notices map[string]gjson.Result // by webhook-id
}

func addReceiver(t *testing.T, s *testkit.Server) *receiver {
	r := &receiver{t: t, s: s, notices: map[string]gjson.Result{}}
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	added := s.Post("/webhooks", testkit.JSON{"url": "http://" + server.Listener.Addr().String()}).Expect(http.StatusCreated)
	r.path = "/webhooks/" + added.Field("id").Str
	verifier, err := standard.NewWebhook(added.Field("secret").Str)
	require.NoError(t, err)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || !r.up.Load() {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		assert.NoError(t, verifier.Verify(body, request.Header))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices[request.Header.Get("Webhook-Id")] = gjson.ParseBytes(body)
	})
	server.Start()
	return r
}

// awaitStored waits until a notice about a block is in the webhook's outbox.
func (r *receiver) awaitStored(kind, blockID string) {
	testkit.WaitFor(r.t, kind, func() bool {
		return r.s.Get(r.path + "/deliveries").Field(`deliveries.#(type=="` + kind + `")#|#(data.block_id=="` + blockID + `")`).Exists()
	})
}

// awaitAll waits for an empty outbox. It returns the types of notice that each block or batch has had, in the order of their causes.
func (r *receiver) awaitAll() map[string][]string {
	testkit.WaitFor(r.t, "every delivery", func() bool {
		return !r.s.Get(r.path + "/deliveries").Field(`deliveries.#(state=="pending")`).Exists()
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	byTime := func(a, b gjson.Result) int { return a.Get("timestamp").Time().Compare(b.Get("timestamp").Time()) }
	told := map[string][]string{}
	for _, notice := range slices.SortedFunc(maps.Values(r.notices), byTime) {
		id := notice.Get("data.block_id").Str + notice.Get("data.batch_id").Str
		told[id] = append(told[id], notice.Get("type").Str)
	}
	return told
}

// forget drops the notices so far.
func (r *receiver) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.notices)
}

func TestADeliveryThatACrashCutsIsMadeAgainUnderItsID(t *testing.T) {
	t.Parallel()
	type post struct {
		header http.Header
		body   []byte
	}
	posts := make(chan post, 10)
	var answers atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hangs := !answers.Swap(true)
		posts <- post{r.Header, body}
		if hangs {
			<-r.Context().Done()
		}
	}))
	defer receiver.Close()
	next := func() post {
		testkit.WaitFor(t, "a delivery", func() bool { return len(posts) > 0 })
		return <-posts
	}

	s := testkit.StartServer(t, "--public-url", "https://belay.test/")
	for _, bad := range []testkit.JSON{
		{"url": "ftp://127.0.0.1/hidden"}, {"url": "127.0.0.1/hidden"}, {"url": "http:///hidden"}, {"url": receiver.URL + "/" + strings.Repeat("hidden", 400)},
		{"url": receiver.URL + "/hidden", "events": []string{"block.exploded"}}, {"url": receiver.URL + "/hidden", "format": "fax"},
	} {
		assert.NotContains(t, string(s.Post("/webhooks", bad).Expect(http.StatusUnprocessableEntity).Body), "hidden")
	}
	added := s.Post("/webhooks", testkit.JSON{"url": receiver.URL + "/hidden"}).Expect(http.StatusCreated)
	path, secret := "/webhooks/"+added.Field("id").Str, added.Field("secret").Str
	run := s.Post("/runs?wait=true", testkit.JSON{"agent": "demo", "prompt": "say hello"}).Expect(http.StatusOK).Field("id").Str

	cut := next()
	s.Kill9()
	s.Start()
	again := next()
	assert.Equal(t, cut.header.Get("Webhook-Id"), again.header.Get("Webhook-Id"))
	assert.Equal(t, "https://belay.test/#/b/"+run, gjson.GetBytes(again.body, "data.url").Str)
	verifier, err := standard.NewWebhook(secret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(again.body, again.header))
	testkit.WaitFor(t, "its record", func() bool { return s.Get(path+"/deliveries").Field("deliveries.0.state").Str == "delivered" })

	receiver.Close()
	test := s.Post(path+"/test", nil).Expect(http.StatusOK)
	assert.Contains(t, test.Field("error").Str, "connection refused")
	shown := s.Log() + string(test.Body) + string(s.Get("/webhooks").Body) + string(s.Get(path+"/deliveries").Body)
	assert.NotContains(t, shown, "hidden")
	assert.NotContains(t, shown, secret)
	s.Delete(path).Expect(http.StatusNoContent)
	s.Get(path + "/deliveries").Expect(http.StatusNotFound)
}
