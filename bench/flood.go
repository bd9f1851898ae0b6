package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/bench/internal/host"
	"github.com/odradek-mq/odradek/bench/internal/traffic"
)

const (
	gigabyte = 1e9
	// maxRoundBytes, over all replicas, ends a round early. It bounds the disk that a run
	// needs, and keeps the kernel from throttling the writer, which would measure the disk.
	maxRoundBytes = 1e9
)

// A flood produces as fast as the broker acknowledges.
type flood struct {
	partitions  int
	connections int // to each leader; each is a producer of its own
	window      int // requests in flight on a connection
	shape       traffic.Shape
	// partitionEach instead gives each partition one connection. Otherwise every
	// request covers all the partitions of its leader.
	partitionEach bool
	door          door
	bytes         float64 // if set, in place of maxRoundBytes
}

// written is a flood that has begun. Its counts leave out each producer's first
// request, which waits for the topic and is not measured.
type written struct {
	flood
	cost
	requests, records int64
	topic             traffic.Topic
	producers         []*traffic.Producer
	close             context.CancelFunc // ends their connections
}

// perRequest is a round that reports on requests.
func (f flood) perRequest(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	w, err := f.write(ctx, c, length)
	if err != nil {
		return nil, err
	}
	return sample{requestCPU: w.microsEach(), requestRate: w.requestsASecond()}, c.finishRound(ctx, w.topic, w.producers...)
}

// perByte is a round that reports on bytes.
func (f flood) perByte(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	w, err := f.write(ctx, c, length)
	if err != nil {
		return nil, err
	}
	return f.byteFigures(w), c.finishRound(ctx, w.topic, w.producers...)
}

// perByteAndBack is perByte, and then reads the topic back.
func (f flood) perByteAndBack(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	w, err := f.write(ctx, c, length)
	if err != nil {
		return nil, err
	}
	afterWrite, err := host.ResidentMiB(c.first.PID())
	if err != nil {
		return nil, err
	}
	// Otherwise the reads would be charged for a broker's write-back.
	if err := host.SyncDisks(); err != nil {
		return nil, err
	}
	var records int64
	read, err := c.measure(func() (err error) {
		records, err = readBack(ctx, c, w, length/3)
		return err
	})
	if err != nil {
		return nil, err
	}
	afterRead, err := host.ResidentMiB(c.first.PID())
	if err != nil {
		return nil, err
	}
	s := f.byteFigures(w)
	s[readCPU] = read.cpu.Seconds() / f.gigabytes(records)
	s[busyMemory] = max(afterWrite, afterRead)
	return s, c.finishRound(ctx, w.topic, w.producers...)
}

func (f flood) byteFigures(w *written) sample {
	return sample{
		writeCPU:  w.cpu.Seconds() / f.gigabytes(w.records),
		writeRate: f.gigabytes(w.records) * 1000 / w.wall.Seconds(),
	}
}

// gigabytes counts values before compression.
func (f flood) gigabytes(records int64) float64 {
	return float64(records) * float64(f.shape.ValueBytes) / gigabyte
}

func (f flood) via(d door) flood {
	f.door = d
	return f
}

func (f flood) upTo(bytes float64) flood {
	f.bytes = bytes
	return f
}

func (f flood) write(ctx context.Context, c *cluster, length time.Duration) (*written, error) {
	w, err := f.begin(ctx, c)
	if err != nil {
		return nil, err
	}
	defer w.close()
	return w, w.run(c, length)
}

// begin makes a topic and connects the producers. The caller closes the result.
func (f flood) begin(ctx context.Context, c *cluster) (*written, error) {
	topic, shares, err := c.createTopic(ctx, f.partitions)
	if err != nil {
		return nil, err
	}
	w := &written{flood: f, topic: topic}
	ctx, w.close = context.WithCancel(ctx)
	for _, s := range f.connect(shares) {
		producer, err := c.startProducer(ctx, c.dial(ctx, s.leader, f.door), s.topic, f.shape)
		if err != nil {
			w.close()
			return nil, err
		}
		w.producers = append(w.producers, producer)
	}
	return w, nil
}

// run floods for some more time.
func (w *written) run(c *cluster, length time.Duration) error {
	requestsBefore, recordsBefore := acknowledged(w.producers)
	maxRecords := int64(cmp.Or(w.bytes, maxRoundBytes)) / int64(w.shape.ValueBytes*len(w.producers)*len(c.Nodes))
	spent, err := c.measure(func() error {
		var group errgroup.Group
		end := time.Now().Add(length)
		for _, p := range w.producers {
			group.Go(func() error {
				for p.Records() < maxRecords && time.Until(end) > 0 {
					if err := p.Send(w.window); err != nil {
						return err
					}
				}
				return p.Drain()
			})
		}
		return group.Wait()
	})
	requests, records := acknowledged(w.producers)
	w.requests, w.records = w.requests+requests-requestsBefore, w.records+records-recordsBefore
	w.wall, w.cpu = w.wall+spent.wall, w.cpu+spent.cpu
	return err
}

func (w *written) microsEach() float64 { return w.cpu.Seconds() * 1e6 / float64(w.requests) }

func (w *written) requestsASecond() float64 { return float64(w.requests) / w.wall.Seconds() }

// connect returns what each connection writes, and to whom.
func (f flood) connect(shares []share) (connections []share) {
	if !f.partitionEach {
		return slices.Repeat(shares, f.connections)
	}
	for _, s := range shares {
		for i := range s.topic.Partitions {
			connections = append(connections, share{s.leader, s.topic.Only(i)})
		}
	}
	return connections
}

// readBack reads the topic of one node as often as it takes to fill the time, and
// returns the number of records read.
func readBack(ctx context.Context, c *cluster, w *written, length time.Duration) (records int64, err error) {
	conn := c.dial(ctx, c.first, w.door)
	defer conn.Close()
	_, stored := acknowledged(w.producers)
	for end := time.Now().Add(length); time.Until(end) > 0; records += stored {
		consumer := traffic.NewConsumer(conn, w.topic)
		for left := stored; left > 0; {
			got, err := consumer.Poll()
			if err != nil {
				return 0, err
			}
			if got == 0 {
				return 0, fmt.Errorf("topic %s ends %d records short of what was acknowledged", w.topic.Name, left)
			}
			left -= got
		}
	}
	return records, nil
}
