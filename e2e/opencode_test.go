package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// As it comes, opencode asks for nothing.
func TestOpencodeIsWarnedOfAndItsBadKeyIsNamed(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	s.UseOpencode(t, model.URL)
	s.Configure(opencodeProfile + `env.OPENCODE_CONFIG_CONTENT = """{
  "permission": {"bash": "allow"},
  "provider": {"mock": {"models": {"m2": {"headers": {"Authorization": "Bearer ` + mockmodel.WrongKey + `"}}}}}
}"""`)
	s.Start()
	id := s.NewBlock(testkit.JSON{"agent": "opencode"})

	require.Equal(t, event.StatusOK, s.Ask(id, mockmodel.Script("sh touch unasked")).Status)
	s.WaitEvent(id, event.TypeToolCall, "touch unasked")
	s.WaitEvent(id, event.TypeNotice, "ran a command without asking")

	s.Patch("/blocks/"+id, testkit.JSON{"model": "mock/m2"}).Expect(http.StatusOK)
	refused := s.Ask(id, "hello")
	require.NotNil(t, refused.Error)
	assert.Equal(t, event.CodeNotLoggedIn, refused.Error.Code, refused.Error.Message)
}
