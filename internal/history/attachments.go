package history

import (
	"context"
	"path"
	"path/filepath"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
)

// attachedFiles says where on a block's machine its attachments are, by the key of their content. Images are not among them.
type attachedFiles map[string]string

// findAttached returns none if the machine cannot say, since a record will do without them.
func (d Deps) findAttached(ctx context.Context, b *blocks.Block) attachedFiles {
	host, err := d.Hosts.Host(b.Worker)
	if err != nil || !b.Private.HasAttachments {
		return nil
	}
	info, err := host.Info(ctx)
	if err != nil {
		return nil
	}
	found, _ := host.Glob(ctx, filepath.Join(info.DataDir, blocks.AttachmentsRoot, b.AttachmentsDir()), "*/*")
	files := attachedFiles{}
	for _, file := range found {
		files[filepath.Base(filepath.Dir(file.Path))] = file.Path
	}
	return files
}

// describe returns an attachment's name, and its path if it has one.
func (files attachedFiles) describe(a event.Attachment) string {
	if at, found := files[path.Base(a.URL)]; found {
		return a.Name + ", at " + at
	}
	return a.Name
}
