package blocks

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/internal/db"
)

// AttachmentsRoot is where, in a machine's data directory, each block's AttachmentsDir is.
const AttachmentsRoot = "attachments"

// AttachmentsDir names the directory of its attached files. That outlasts the block while a fork has files there.
func (b *Block) AttachmentsDir() string { return cmp.Or(b.Private.AttachmentsOf, b.ID) }

// ShareAttachments gives a new fork the files that were attached in source.
func (b *Block) ShareAttachments(source *Block) {
	if source.Private.HasAttachments {
		b.Private.HasAttachments, b.Private.AttachmentsOf = true, source.AttachmentsDir()
	}
}

// storeSharing lets UsersOfAttachments find a new fork.
func (b *Block) storeSharing(tx *db.Tx) error {
	if b.Private.AttachmentsOf == "" {
		return nil
	}
	return db.While("share attachments", tx.Do(`INSERT INTO attachment_sharers (dir, block_id) VALUES (?, ?)`, b.Private.AttachmentsOf, b.ID))
}

func (b *Block) forgetSharing(tx *db.Tx) error {
	return db.While("stop sharing attachments", tx.Do(`DELETE FROM attachment_sharers WHERE dir = ? AND block_id = ?`, b.Private.AttachmentsOf, b.ID))
}

// UsersOfAttachments returns the ids of the blocks whose AttachmentsDir is dir.
func UsersOfAttachments(r db.Reader, dir string) (ids []string, err error) {
	if err := r.Select(&ids, `SELECT id FROM blocks WHERE id = ?1
		UNION ALL SELECT id FROM attachment_sharers JOIN blocks ON id = block_id WHERE dir = ?1`, dir); err != nil {
		return nil, fmt.Errorf("find the blocks that share attachments: %w", err)
	}
	return ids, nil
}
