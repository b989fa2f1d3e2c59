package turn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/proc"
)

const (
	// writeTimeout bounds the copying of one message's files to its agent's machine.
	writeTimeout = time.Minute
	// maxFileName leaves room below the 255 bytes that file systems allow.
	maxFileName = 200
)

// IsImage reports whether some bytes are an image that models take as one.
func IsImage(data []byte) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, http.DetectContentType(data))
}

// attachmentsDir is where a block's files are put for its agent: in Belay's own directory, and never in the project.
func attachmentsDir(info proc.Info, name string) string {
	return filepath.Join(info.DataDir, blocks.AttachmentsRoot, name)
}

// attach adds a stored message's attachments to what its agent is sent. All but images are also written to its machine.
func (p *Pump) attach(message *agent.Message, attachments []event.Attachment) (err error) {
	for _, a := range attachments {
		if a.Data, err = filestore.ReadBlob(p.env.DB.Read, a.URL); err != nil {
			return fmt.Errorf("read the attachment %q: %w", a.Name, err)
		}
		if IsImage(a.Data) {
			message.Attachments = append(message.Attachments, a)
			continue
		}
		file := agent.File{Name: fileName(a.Name), MediaType: http.DetectContentType(a.Data), Data: a.Data}
		if file.Path, err = p.writeFile(path.Base(a.URL), file); err != nil {
			return fmt.Errorf("write the attachment %q: %w", a.Name, err)
		}
		message.Files = append(message.Files, file)
	}
	return nil
}

// fileName returns the last part of a name, keeping its end if it is too long.
func fileName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.ToValidUTF8(name[max(0, len(name)-maxFileName):], "")
	if strings.Trim(name, ". ") == "" {
		return "attachment"
	}
	return name
}

// writeFile keeps files of one name apart by the key of their content.
func (p *Pump) writeFile(key string, file agent.File) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	host, err := p.env.Hosts.Host(p.worker)
	if err != nil {
		return "", err
	}
	info, err := host.Info(ctx)
	if err != nil {
		return "", err
	}
	b, err := blocks.Get(p.env.DB.Read, p.blockID)
	if err != nil {
		return "", err
	}
	at := filepath.Join(attachmentsDir(info, b.AttachmentsDir()), key, file.Name)
	return at, host.WriteAt(ctx, at, 0, file.Data)
}

// RemoveAttachments removes a deleted block's files from its machine, but for those that a fork or its original has too.
func (e *Env) RemoveAttachments(ctx context.Context, f fact.AttachmentsReleased) error {
	host, err := e.Hosts.Host(f.Worker)
	if err != nil {
		return nil //nolint:nilerr // on a worker that was removed, nothing is touched
	}
	info, err := host.Info(ctx)
	if err != nil {
		return err
	}
	unused, err := e.unusedAttachments(ctx, host, attachmentsDir(info, cmp.Or(f.Dir, f.BlockID)))
	if err != nil {
		return err
	}
	for _, path := range unused {
		if err := host.RemoveAll(ctx, path); err != nil {
			return fmt.Errorf("remove the attachments of block %s: %w", f.BlockID, err)
		}
	}
	return nil
}

// unusedAttachments returns what no block has of a directory, which may be the directory itself.
func (e *Env) unusedAttachments(ctx context.Context, host proc.Host, dir string) (unused []string, err error) {
	entries, err := host.Glob(ctx, dir, "*") // first, so that a file that is attached meanwhile is not among them
	if err != nil {
		return nil, fmt.Errorf("list the attachments in %s: %w", dir, err)
	}
	users, err := blocks.UsersOfAttachments(e.DB.Read, filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return []string{dir}, nil
	}
	var used []string
	for _, id := range users {
		keys, err := filestore.BlobKeys(e.DB.Read, id)
		if err != nil {
			return nil, fmt.Errorf("list the attachments of block %s: %w", id, err)
		}
		used = append(used, keys...)
	}
	for _, entry := range entries {
		if !slices.Contains(used, filepath.Base(entry.Path)) {
			unused = append(unused, entry.Path)
		}
	}
	return unused, nil
}
