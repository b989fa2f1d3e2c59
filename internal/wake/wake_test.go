package wake

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnAlarmThatTheMachineSleptThroughRingsSoonAfterItWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slept atomic.Int64
		now = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
		defer func() { now = time.Now }()
		began := time.Now()
		time.AfterFunc(time.Minute+time.Second, func() { slept.Store(int64(8 * time.Hour)) })

		Wait(t.Context(), nil, began.Add(2*time.Hour))
		assert.Equal(t, time.Minute+lookEvery, time.Since(began))
	})
}
