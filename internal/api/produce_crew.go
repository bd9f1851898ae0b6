package api

import (
	"sync"
	"sync/atomic"
)

const (
	// writesPerHand is how many appends it takes to pay for waking another core.
	writesPerHand = 32
	// writesAtOnce is how many a goroutine takes at a time.
	writesAtOnce = 8
)

// crew shares the appends of a request for many partitions among idle cores. Each is a
// system call of its own, and their order means nothing. A helper that finds no core
// runs when the connection's goroutine has done all the work, and ends at once.
type crew struct {
	taken     atomic.Int64 // writes
	helpers   sync.WaitGroup
	unpacking sync.Mutex // the allowance's Turn
	help      func()     // bound once, so that starting a helper allocates nothing
}

// appendWrites returns once each of p.writes is settled.
func (p *produceReply) appendWrites(r *Request) {
	// Work on other goroutines would escape request_percentage.
	if hands := len(p.writes) / writesPerHand; hands > 1 && r.watch == nil {
		if p.crew.help == nil {
			p.crew.help = func() {
				defer p.crew.helpers.Done()
				p.takeWrites()
			}
		}
		p.allowance.Turn = &p.crew.unpacking
		for range min(hands, p.service.cores) - 1 {
			p.crew.helpers.Add(1)
			go p.crew.help()
		}
	}
	p.takeWrites()
	p.crew.helpers.Wait()
}

func (p *produceReply) takeWrites() {
	for {
		from := int(p.crew.taken.Add(writesAtOnce)) - writesAtOnce
		if from >= len(p.writes) {
			return
		}
		for i := from; i < min(from+writesAtOnce, len(p.writes)); i++ {
			p.append(&p.writes[i])
		}
	}
}
