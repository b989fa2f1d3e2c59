// Package fact lets one part of the server react to what another has done,
// without either knowing the other.
//
// A transaction publishes facts, such as TurnEnded. A handler added with Handle
// runs inside that transaction, so what it writes commits with the fact, and its
// error undoes both. It runs on the one writer: it must be brief, and must leave
// anything in memory to Tx.OnCommit. Work that is slow, or may fail, belongs in
// a consumer added with Consume, which gets the fact from the outbox afterwards.
//
// Add every handler and consumer before the first write. They are all listed in internal/core.
package fact

import (
	"reflect"

	"github.com/belay/belay/internal/db"
)

// Bus passes facts to their handlers, in the order in which those were added. Its zero value has none.
type Bus struct {
	handlers map[reflect.Type][]func(*db.Tx, Fact) error
}

// Handle has every fact of a type passed to handler, inside the transaction that publishes it.
func Handle[F Fact](bus *Bus, handler func(*db.Tx, F) error) {
	if bus.handlers == nil {
		bus.handlers = map[reflect.Type][]func(*db.Tx, Fact) error{}
	}
	kind := reflect.TypeFor[F]()
	bus.handlers[kind] = append(bus.handlers[kind], func(tx *db.Tx, f Fact) error { return handler(tx, f.(F)) })
}

// Publish runs the handlers of each fact. They may update any block, so it must not be called inside an update of one.
func (bus *Bus) Publish(tx *db.Tx, facts ...Fact) error {
	for _, f := range facts {
		for _, handler := range bus.handlers[reflect.TypeOf(f)] {
			if err := handler(tx, f); err != nil {
				return err
			}
		}
	}
	return nil
}
