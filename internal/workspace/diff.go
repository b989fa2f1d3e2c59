package workspace

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/proc"
)

const (
	maxDiffFiles = 1000
	maxPatchSize = 256 << 10
	// sharedObjects is the snapshot directory of workspaces that have none. It only ever holds the empty blob.
	sharedObjects = "none"
	patchHeader   = "diff --git "
)

// Diff is how a working tree differs from its origin.
type Diff struct {
	Base      string     `json:"base" doc:"The commit that it is measured from. Empty if there was none."`
	Truncated bool       `json:"truncated" doc:"Some files are left out."`
	Files     []FileDiff `json:"files" nullable:"false"`
}

// FileDiff is the change to one file. Its paths are relative to the top of the repository.
type FileDiff struct {
	Path      string `json:"path"`
	OldPath   string `json:"old_path,omitempty"`
	Status    string `json:"status" enum:"added,modified,deleted,renamed"`
	Additions int    `json:"additions"`
	Deletions int    `json:"deletions"`
	Binary    bool   `json:"binary" doc:"It is not text, or is over 2 MiB."`
	Truncated bool   `json:"truncated" doc:"The patch is not whole."`
	Patch     string `json:"patch"`
}

// Changes compares the working tree that holds dir with origin: what has been
// committed, staged, edited or created since. Without an origin, or if git has
// pruned it, the comparison is with the present commit.
func Changes(ctx context.Context, host proc.Host, dir string, origin *Origin) (Diff, error) {
	repo, err := open(ctx, host, dir)
	if err != nil {
		return Diff{}, err
	}
	var origins []Origin
	if origin != nil {
		origins = append(origins, *origin, Origin{Commit: origin.Commit})
	}
	var diff Diff
	for _, from := range append(origins, Origin{Commit: repo.head}) {
		if diff, err = repo.diff(ctx, from); err == nil || ctx.Err() != nil || errors.Is(err, proc.ErrUnreachable) {
			break
		}
	}
	return diff, err
}

func (r repository) diff(ctx context.Context, from Origin) (Diff, error) {
	g, done, err := r.scratch(ctx, cmp.Or(from.Snapshot, sharedObjects))
	if err != nil {
		return Diff{}, err
	}
	defer done()
	if err := g.add(ctx, "--intent-to-add", from.Skipped); err != nil {
		return Diff{}, err
	}
	base := cmp.Or(from.Tree, from.Commit)
	if base == "" {
		if base, err = g.run(ctx, "hash-object", "-t", "tree", "/dev/null"); err != nil {
			return Diff{}, err
		}
	}
	out, err := g.try(ctx,
		"-c", "diff.autoRefreshIndex=true", "-c", "diff.suppressBlankEmpty=false", "-c", "core.bigFileThreshold="+strconv.Itoa(maxFileSize),
		"diff", "-z", "--raw", "--numstat", "--patch", "--unified=3", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv",
		"--submodule=short", "--ignore-submodules=dirty", "--src-prefix=a/", "--dst-prefix=b/", base, "--")
	if err != nil {
		return Diff{}, err
	}
	if out.Code != 0 && !out.Truncated {
		return Diff{}, gitFailed(out)
	}
	diff := parseDiff(string(out.Stdout), out.Truncated)
	diff.Base = from.Commit
	return diff, nil
}

// parseDiff reads three lists of the same files: statuses, line counts and patches.
func parseDiff(output string, cut bool) Diff {
	summary, patches, whole := strings.Cut(output, "\x00\x00")
	if whole {
		summary += "\x00"
	}
	files, counts := parseStatuses(records(summary))
	parseCounts(counts, files)
	diff := Diff{Truncated: len(files) > maxDiffFiles || cut && !whole, Files: files[:min(len(files), maxDiffFiles)]}
	for i := range diff.Files {
		file := &diff.Files[i]
		file.Patch, patches = cutPatch(patches)
		if file.Truncated = len(file.Patch) > maxPatchSize || cut && patches == ""; file.Truncated {
			file.Patch = file.Patch[:min(len(file.Patch), maxPatchSize)]
			file.Patch = file.Patch[:strings.LastIndexByte(file.Patch, '\n')+1]
		}
	}
	return diff
}

// parseStatuses reads records like ":100644 100644 1a2b 3c4d M", each followed by its paths.
func parseStatuses(fields []string) (files []FileDiff, rest []string) {
	files = []FileDiff{}
	for len(fields) >= 2 && strings.HasPrefix(fields[0], ":") {
		status := fields[0][strings.LastIndexByte(fields[0], ' ')+1:]
		file := FileDiff{Path: fields[1], Status: "modified"}
		fields = fields[2:]
		switch {
		case status == "A":
			file.Status = "added"
		case status == "D":
			file.Status = "deleted"
		case strings.HasPrefix(status, "R") && len(fields) > 0:
			file.Status, file.OldPath, file.Path, fields = "renamed", file.Path, fields[0], fields[1:]
		}
		files = append(files, file)
	}
	return files, fields
}

// parseCounts reads records like "3\t1\tpath". A rename has no path there, but two more records.
func parseCounts(fields []string, files []FileDiff) {
	byPath := map[string]*FileDiff{}
	for i := range files {
		byPath[files[i].Path] = &files[i]
	}
	for ; len(fields) > 0; fields = fields[1:] {
		additions, rest, _ := strings.Cut(fields[0], "\t")
		deletions, path, _ := strings.Cut(rest, "\t")
		if path == "" && len(fields) > 2 {
			path, fields = fields[2], fields[2:]
		}
		if file := byPath[path]; file != nil {
			file.Binary = additions == "-"
			file.Additions, _ = strconv.Atoi(additions)
			file.Deletions, _ = strconv.Atoi(deletions)
		}
	}
}

// cutPatch splits off the first file's patch. A file that became a link has two, under the same header.
func cutPatch(patches string) (first, rest string) {
	header := patches[:strings.IndexByte(patches, '\n')+1]
	for end := 0; ; {
		next := strings.Index(patches[end:], "\n"+patchHeader)
		if next < 0 {
			return patches, ""
		}
		if end += next + 1; !strings.HasPrefix(patches[end:], header) {
			return patches[:end], patches[end:]
		}
	}
}
