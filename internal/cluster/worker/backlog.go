package worker

import (
	"slices"

	"github.com/belay/belay/internal/cluster/wire"
)

const (
	// messageOverhead is about what JetStream stores beside each message.
	messageOverhead = 64
	// shortBytes is far below any buffer's size, so no agent waits for room while some of its output is only in memory.
	shortBytes = 128 << 10
	// purgeAt is how much of an agent's output, once the server has stored it, is worth a purge.
	purgeAt = 256 << 10
)

// backlog counts an agent's messages that the server has not yet stored.
type backlog struct {
	acked    uint64
	sizes    []int32 // of the messages after acked
	bytes    int64
	unstored []wire.Numbered // the last of them, which are not in the stream
	stale    int64           // bytes acknowledged since the last purge
}

func (b *backlog) add(message []byte) wire.Numbered {
	size := len(message) + messageOverhead
	b.sizes, b.bytes = append(b.sizes, int32(size)), b.bytes+int64(size)
	numbered := wire.Numbered{Seq: b.acked + uint64(len(b.sizes)), Message: message}
	b.unstored = append(b.unstored, numbered)
	return numbered
}

// short reports whether the server keeps up well enough for the newest message to stay in memory.
func (b *backlog) short() bool { return len(b.sizes) <= wire.MaxDirect && b.bytes <= shortBytes }

func (b *backlog) takeUnstored() (taken []wire.Numbered) {
	taken, b.unstored = b.unstored, nil
	return taken
}

// ack reports whether it is time to purge up to the cursor.
func (b *backlog) ack(cursor uint64) (purge bool) {
	for ; b.acked < cursor && len(b.sizes) > 0; b.acked++ {
		size := int64(b.sizes[0])
		b.sizes, b.bytes, b.stale = b.sizes[1:], b.bytes-size, b.stale+size
	}
	b.unstored = slices.DeleteFunc(b.unstored, func(n wire.Numbered) bool { return n.Seq <= b.acked })
	if purge = b.stale >= purgeAt; purge {
		b.stale = 0
	}
	return purge
}
