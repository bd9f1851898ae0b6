package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
)

// store has a file for each partition and each group.
type store struct {
	dir    string
	topics sync.Map // of *topic, by ids.TopicID and by name
	groups sync.Map // of *group, by name
}

func newStore(dir string) (*store, error) { return &store{dir: dir}, os.MkdirAll(dir, 0o777) }

type topic struct {
	name       string
	id         ids.TopicID
	partitions []partition
}

func (s *store) find(key any) *topic {
	t, _ := s.topics.Load(key)
	return t.(*topic)
}

func (s *store) topic(id ids.TopicID) *topic { return s.find(id) }
func (s *store) named(name string) *topic    { return s.find(name) }

func (s *store) create(name string, partitions int) (*topic, error) {
	t := &topic{name: name, partitions: make([]partition, partitions)}
	_, _ = rand.Read(t.id[:]) // it never fails
	err := os.Mkdir(filepath.Join(s.dir, name), 0o777)
	for i := 0; i < partitions && err == nil; i++ {
		p := &t.partitions[i]
		p.grown.L, p.bounds = &p.mu, []bound{{}}
		p.file, err = vfs.OS.Create(filepath.Join(s.dir, name, fmt.Sprint(i, ".log")))
	}
	s.topics.Store(t.id, t)
	s.topics.Store(name, t)
	return t, err
}

func (s *store) remove(id ids.TopicID) (err error) {
	t := s.topic(id)
	s.topics.Delete(id)
	s.topics.Delete(t.name)
	for i := range t.partitions {
		err = errors.Join(err, t.partitions[i].file.Close())
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(s.dir, t.name)))
}

type group struct {
	file         vfs.File
	size, offset atomic.Int64
}

// group makes a group that is new, which one connection at a time may do.
func (s *store) group(name string) (*group, error) {
	if g, ok := s.groups.Load(name); ok {
		return g.(*group), nil
	}
	file, err := vfs.OS.Create(filepath.Join(s.dir, "group-"+name))
	g := &group{file: file}
	g.offset.Store(int64(ids.NoOffset))
	s.groups.Store(name, g)
	return g, err
}

type partition struct {
	file   vfs.File
	mu     sync.Mutex
	grown  sync.Cond
	bounds []bound // the start of each batch, and then the end of the last
}

type bound struct {
	offset   ids.Offset
	position int64
}

func (p *partition) last() bound { return p.bounds[len(p.bounds)-1] }

func (p *partition) end() ids.Offset {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last().offset
}

func (p *partition) append(b batch.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.last()
	b.SetBaseOffset(at.offset)
	_, err := p.file.WriteAt(b, at.position)
	p.bounds = append(p.bounds, bound{b.NextOffset(), at.position + int64(len(b))})
	p.grown.Broadcast()
	return err
}

func (p *partition) await(offset ids.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.last().offset <= offset {
		p.grown.Wait()
	}
}

// read returns up to limit bytes from the batch that begins at offset, or nil at the end.
func (p *partition) read(offset ids.Offset, limit int64) wire.Payload {
	p.mu.Lock()
	defer p.mu.Unlock()
	from := p.bounds[sort.Search(len(p.bounds)-1, func(i int) bool { return p.bounds[i].offset >= offset })]
	if from == p.last() {
		return nil
	}
	return span{p.file, from.position, min(limit, p.last().position-from.position)}
}

// span is a wire.Payload.
type span struct {
	file        vfs.File
	position, n int64
}

func (s span) Len() int                                { return int(s.n) }
func (s span) ReadAt(p []byte, off int64) (int, error) { return s.file.ReadAt(p, s.position+off) }
func (s span) SendTo(w io.Writer) error                { return s.file.SendTo(w, s.position, s.n) }
func (span) Release()                                  {}
