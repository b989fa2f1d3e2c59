package workspace

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/belay/belay/internal/fault"
)

const cannotAsk = "Belay cannot answer a prompt, so git must be able to sign in without one, as by a credential helper or an ssh agent."

// Pushed is where a branch went.
type Pushed struct {
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	URL    string `json:"url" doc:"The link for a pull request. Empty if the remote gave none."`
}

// Push sends the branch's commits to a remote: under its own name whatever it tracks, and never by force.
func (a *Action) Push(ctx context.Context) (Pushed, error) {
	s, err := a.inspect(ctx)
	if err != nil {
		return Pushed{}, err
	}
	if err := s.checkOnBranch(); err != nil {
		return Pushed{}, err
	}
	remote, err := s.pushRemote(ctx)
	if err != nil {
		return Pushed{}, err
	}
	args := []string{"push", "--porcelain"}
	if a.worktree != nil {
		args = append(args, "--set-upstream")
	}
	ref := headsPrefix + s.branch
	out, err := a.asPerson(ctx, s.dir, append(args, "--", remote, ref+":"+ref)...)
	switch {
	case err != nil:
		return Pushed{}, err
	case out.code == 0:
		return Pushed{Remote: remote, Branch: s.branch, URL: pullRequestLink(out.output)}, nil
	case strings.Contains(out.output, "\t[rejected]"):
		return Pushed{}, out.explain("push_rejected",
			"%[2]s on %[1]s has commits that this one lacks, and Belay never forces a push: run %[3]s here, or have the agent do so, and push again.",
			remote, s.branch, shellquote.Join("git", "pull", remote, s.branch))
	case strings.Contains(out.output, "\t[remote rejected]"):
		return Pushed{}, out.explain("push_rejected", "%s rejected the push: put right what it says, and push again.", remote)
	default:
		return Pushed{}, out.explain("push_failed", "nothing was pushed: a hook refused, or %s could not be reached. %s", remote, cannotAsk)
	}
}

func (g git) remotes(ctx context.Context) ([]string, error) {
	out, err := g.run(ctx, "remote")
	return strings.Fields(out), err
}

// remote returns which of some remotes the base is a branch of, and its name there. A local base has neither.
func (b base) remote(remotes []string) (remote, branch string) {
	for _, name := range remotes {
		if rest, found := strings.CutPrefix(b.ref, remotePrefix+name+"/"); found && len(name) > len(remote) {
			remote, branch = name, rest
		}
	}
	return remote, branch
}

// pushRemote chooses as git does, and then by the base.
func (s state) pushRemote(ctx context.Context) (string, error) {
	remotes, err := s.remotes(ctx)
	if err != nil {
		return "", err
	}
	for _, key := range []string{"branch." + s.branch + ".pushRemote", "remote.pushDefault", "branch." + s.branch + ".remote", "branch." + s.base.name() + ".remote"} {
		if name, err := s.answer(ctx, "config", "--get", key); err != nil || slices.Contains(remotes, name) {
			return name, err
		}
	}
	switch ofBase, _ := s.base.remote(remotes); {
	case ofBase != "":
		return ofBase, nil
	case slices.Contains(remotes, "origin"):
		return "origin", nil
	case len(remotes) == 1:
		return remotes[0], nil
	case len(remotes) == 0:
		return "", fault.New(fault.Conflict, "no_remote", "the repository has no remote to push to: add one with git remote add origin URL")
	default:
		return "", fault.New(fault.Conflict, "no_remote", "the repository has several remotes: choose one with git config remote.pushDefault NAME")
	}
}

var (
	remoteLink = regexp.MustCompile(`(?m)^remote:.*?(https?://[\pL\pM\pN\pP\pS]+)`)
	// requestPath matches the links of the common forges, which print others too.
	requestPath = regexp.MustCompile(`/(pulls?|pull-requests|pullrequest\w*|merge_requests|compare)\b`)
)

// pullRequestLink returns the link for a pull request in what a push printed, or "".
func pullRequestLink(output string) string {
	links := remoteLink.FindAllStringSubmatch(output, -1)
	for _, link := range links {
		if requestPath.MatchString(link[1]) {
			return link[1]
		}
	}
	if lower := strings.ToLower(output); len(links) > 0 && (strings.Contains(lower, "pull request") || strings.Contains(lower, "merge request")) {
		return links[0][1]
	}
	return ""
}
