package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

const (
	partitionLasts = 30 * time.Second
	serverIP       = "10.0.0.1"
)

// inOwnNetwork reports whether the test is in a network namespace of its own.
// If not, it runs the test again in one, which needs no root and leaves nothing behind.
func inOwnNetwork(t *testing.T) bool {
	t.Helper()
	const marker = "BELAY_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	testkit.Binary(t) // while modules can still be fetched
	testkit.ScriptedBinary(t)
	isolated := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Env = append(os.Environ(), marker+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	if output, err := isolated("sh", "-c", "nsenter --version && ip link add type veth").CombinedOutput(); err != nil {
		testkit.Skip(t, "needs ip, nsenter and user namespaces: %v: %s", err, output)
	}
	output, err := isolated(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

func configureNetwork(t *testing.T, prefix []string, commands ...string) {
	t.Helper()
	argv := slices.Concat(prefix, []string{"ip", "-batch", "-"})
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// startDistantWorker starts a worker in a network namespace, behind an interface that has its name.
func startDistantWorker(t *testing.T, s *testkit.Server, name string, subnet int) *testkit.Worker {
	t.Helper()
	holder := exec.Command("sleep", "600")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	require.NoError(t, holder.Start())
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	pid := strconv.Itoa(holder.Process.Pid)
	nsenter, err := exec.LookPath("nsenter")
	require.NoError(t, err)

	w := s.NewWorker(name, "--slots", "3")
	w.Prefix = []string{nsenter, "--net", "--target", pid}
	near, far := fmt.Sprintf("10.0.%d.1", subnet), fmt.Sprintf("10.0.%d.2", subnet)
	configureNetwork(t, nil, "link add "+name+" type veth peer name eth0 netns "+pid, "address add "+near+"/24 dev "+name, "link set "+name+" up")
	configureNetwork(t, w.Prefix, "link set lo up", "address add "+far+"/24 dev eth0", "link set eth0 up", "route add default via "+near)
	w.UseScripted(t)
	w.Start()
	return w
}

func TestBatchSurvivesAPartitionOfOneWorker(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	configureNetwork(t, nil, "link set lo up", "address add "+serverIP+"/32 dev lo")
	s := testkit.StartServer(t, "--cluster-listen", serverIP+":7421")
	steady, cut := startDistantWorker(t, s, "steady", 1), startDistantWorker(t, s, "cut", 2)

	const total = 24
	signal := filepath.Join(s.Work, "go")
	var items []testkit.JSON
	var prompts []string
	for i := range total {
		prompts = append(prompts, testkit.Lines("say begun", "await "+signal, "flood 200 500", fmt.Sprint("say item ", i)))
		items = append(items, testkit.JSON{"prompt": prompts[i]})
	}
	created := s.Post("/batches", testkit.JSON{"defaults": testkit.JSON{"worker": "any", "agent": "claude"}, "items": items})
	id := created.Expect(http.StatusCreated).Field("id").String()
	given := func(w *testkit.Worker) (prompts []string) {
		for _, process := range w.ScriptedProcesses(t) {
			prompts = append(prompts, process.Prompts...)
		}
		return prompts
	}
	testkit.WaitFor(t, "both workers to fill", func() bool { return len(given(steady)) == 3 && len(given(cut)) == 3 })

	configureNetwork(t, nil, "link set cut down")
	healed := time.After(partitionLasts)
	testkit.WriteFile(t, signal, "")
	testkit.WaitFor(t, "the other worker to do the rest", func() bool { return s.Get("/batches/"+id).Field("counts.ok").Int() == total-3 })
	stranded := s.Get("/blocks?state=running&batch_id=" + id).Field("blocks.#.id").Array()
	require.Len(t, stranded, 3)
	for _, block := range stranded {
		waitSilent(s, block.String())
	}
	<-healed
	configureNetwork(t, nil, "link set cut up")

	batch := s.Get("/batches/" + id + "?wait=done")
	assert.EqualValues(t, total, batch.Field("counts.ok").Int())
	assert.EqualValues(t, total*20, batch.Field("usage.output_tokens").Int())
	for i, line := range strings.Split(strings.TrimSpace(string(s.Get("/batches/"+id+"/results").Body)), "\n") {
		assert.Equal(t, fmt.Sprint("item ", i), gjson.Get(line, "text").String())
		assert.Len(t, s.Events(gjson.Get(line, "block_id").String()).OfType(event.TypeText), 202)
	}
	assert.ElementsMatch(t, prompts, append(given(steady), given(cut)...), "each runs once")
}
