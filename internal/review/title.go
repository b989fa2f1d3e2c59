package review

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// maxSubject is the length past which the first line of a commit message is usually cut off.
const maxSubject = 72

// title names a block's work in a commit. That is the block's name, unless it is only the beginning
// of the task or, as a subagent's is, says nothing of it.
func (d *Desk) title(b *blocks.Block) (string, error) {
	name := withoutTags(oneLine(b.Name), d.isAgent)
	if name != "" && b.Private.NameGiven {
		return name, nil
	}
	if name != "" && !strings.HasSuffix(name, "…") && b.ParentID == nil {
		return subjectOf(name), nil
	}
	task, err := firstPrompt(d.config.DB.Read, b)
	return cmp.Or(subjectOf(task), name, "Work of block "+b.ID), err
}

func (d *Desk) isAgent(name string) bool {
	_, err := d.config.Catalog.Get(name)
	return err == nil
}

// lastTag matches what may tell a block from others with the same task, such as (fork 2) or (AGENT:MODEL).
var lastTag = regexp.MustCompile(`(?:^| )\((?:fork(?: \d+)?|([^():]+)(?::[^()]*)?)\)$`)

func withoutTags(name string, isAgent func(string) bool) string {
	for {
		tag := lastTag.FindStringSubmatch(name)
		if tag == nil || tag[1] != "" && !isAgent(tag[1]) {
			return name
		}
		name = strings.TrimSuffix(name, tag[0])
	}
}

// subjectOf returns the first line of a prompt or, if that is too long, as many of its sentences or words as fit.
func subjectOf(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	line = oneLine(line)
	if marks, heading, _ := strings.Cut(line, " "); strings.Trim(marks, "#") == "" {
		line = heading
	}
	letters := []rune(line)
	if len(letters) <= maxSubject {
		return strings.TrimRight(line, ".:")
	}
	fits := string(letters[:maxSubject+1])                       // with the space that may follow
	if end := strings.LastIndex(fits, ". "); end > len(fits)/3 { // an earlier one may be that of "e.g."
		return fits[:end]
	}
	fits = string(letters[:maxSubject-1])
	if end := strings.LastIndex(fits, " "); end > 0 {
		fits = strings.TrimRight(fits[:end], ",;:")
	}
	return fits + "…"
}

func oneLine(text string) string {
	return event.Headline(strings.ReplaceAll(text, "\x00", " "), len(text))
}

func firstPrompt(r db.Reader, b *blocks.Block) (string, error) {
	for ev, err := range filestore.Events(r, b.ID, 0, b.LastSeq) {
		if err != nil {
			return "", fmt.Errorf("read the first prompt of block %s: %w", b.ID, err)
		}
		if ev.Type == event.TypeUser {
			return ev.Text.String(), nil
		}
	}
	return "", nil
}
