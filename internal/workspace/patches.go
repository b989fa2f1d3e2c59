package workspace

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
)

const patchHeader = "diff --git "

// parseDiff reads three lists of the same files: statuses, line counts and patches.
func parseDiff(output string, cut bool) Diff {
	summary, patches, whole := strings.Cut(output, "\x00\x00")
	if whole {
		summary += "\x00"
	}
	files, counts := parseStatuses(records(summary))
	parseCounts(counts, files)
	diff := Diff{Truncated: cut && !whole, Files: files}
	for i := range diff.Files {
		file := &diff.Files[i]
		file.Patch, patches = cutPatch(patches)
		file.Digest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, file.Additions, file.Deletions, file.Patch)))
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
		entry := strings.Fields(fields[0][1:])
		if len(entry) < 5 {
			break
		}
		status := entry[4]
		file := FileDiff{Path: fields[1], Status: "modified", OldMode: modeOf(entry[0]), NewMode: modeOf(entry[1]), oldObject: entry[2]}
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

// modeOf returns "" for the mode of a file that is not there.
func modeOf(mode string) string { return strings.TrimLeft(mode, "0") }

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
