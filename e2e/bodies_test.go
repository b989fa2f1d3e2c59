package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/testkit"
)

func TestNeitherASlowSenderNorAWaitHoldsUpALargeBody(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	padding := strings.Repeat(" ", 17<<20) // two of these are over the budget
	batch := `{"id":"waited","defaults":{"agent":"demo"},"items":[{"prompt":"hang"}]}` + padding
	replies := make(chan testkit.Response, 2)
	post := func(request *http.Request) {
		reply, _ := s.Try(request)
		replies <- reply
	}

	go post(s.NewRequest(http.MethodPost, "/batches?wait=done", batch))
	testkit.WaitFor(t, "the batch", func() bool { return s.Get("/batches/waited").Status == http.StatusOK })
	slow := s.NewRequest(http.MethodPost, "/runs", nil)
	body, sender := io.Pipe()
	slow.Body = body
	go post(slow)
	_, _ = io.WriteString(sender, `{"agent":"demo","prompt":"hang"`+padding)

	s.Post("/runs?wait=true", `{"agent":"demo","prompt":"say passed"}`+padding).Expect(http.StatusOK)
	assert.Contains(t, s.Post("/runs", strings.Repeat(" ", 32<<20+1)).Problem(http.StatusRequestEntityTooLarge).Detail, "33554432")

	_, _ = io.WriteString(sender, "}")
	assert.NoError(t, sender.Close())
	(<-replies).Expect(http.StatusCreated)
	s.Post("/batches/waited/cancel", nil).Expect(http.StatusOK)
	(<-replies).Expect(http.StatusOK)
}

func TestALargeTaskComesWholeThroughTheSubagentTools(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	lead, prompt := newLead(s), "say "+strings.Repeat("0123456789", 150_000)
	s.Ask(lead, delegating(task("large", prompt, 0)))
	assert.True(t, strings.Contains(s.Messages(subagent(t, s, lead, "large"))[0].Text, prompt))
}
