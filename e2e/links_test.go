package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/testkit"
)

// Like opencode, this agent asks to edit a file by the path that the model wrote, and writes it if it may.
const editingAgent = `read -r call; echo '{"id":1,"result":{"protocolVersion":1}}'
read -r call; echo '{"id":2,"result":{"sessionId":"s"}}'
read -r call
for name in new/plain folder/linked dangling; do
	mkdir -p "$(dirname $name)"
	printf '{"id":"r","method":"session/request_permission","params":{"sessionId":"s","options":[%s],"toolCall":%s}}\n' \
		'{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}' \
		"{\"toolCallId\":\"$name\",\"kind\":\"edit\",\"locations\":[{\"path\":\"$PWD/$name\"}]}"
	read -r answer
	case $answer in *yes*) echo written > $name ;; esac
done
echo '{"id":3,"result":{"stopReason":"end_turn"}}'
cat > /dev/null`

func TestAcceptEditsLetsNoACPAgentWriteThroughALink(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	installScript(t, s, "editor", editingAgent)
	s.Configure("[agents.editor]\ndriver = 'acp'\ncommand = 'editor'\n")
	outside := s.Mkdir(t, "outside")
	require.NoError(t, os.Symlink(outside, filepath.Join(s.Work, "folder")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "missing"), filepath.Join(s.Work, "dangling")))
	s.Start()

	run := finishRun(s, "edit", testkit.JSON{"agent": "editor", "permission_mode": "accept_edits"})
	assert.FileExists(t, filepath.Join(s.Work, "new/plain"))
	assert.Empty(t, filesBelow(t, outside))
	assert.Len(t, run.Result.Denied, 2)
}
