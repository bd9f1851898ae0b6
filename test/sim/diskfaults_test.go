package sim

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/vfs"
)

const (
	// ioTime is log.dir.io.timeout.ms where disks hang, since its default is longer than most runs.
	ioTime = 3 * time.Second
	// briefHang stays within ioTime on top of the slowest sync. No node may complain of one.
	briefHang   = time.Second
	longestHang = 5 * ioTime
)

var impatient = fmt.Sprint("log.dir.io.timeout.ms=", ioTime.Milliseconds())

// afflict returns a disk, of whose node errors are to be expected from now on.
func (c *cluster) afflict(id int32, dir string) *disk {
	c.machine(id).unsound.Store(true)
	return c.machine(id).disks.under(dir)
}

// failDisk has a disk fail after some more operations, until it is mended. A restart does not help.
func (c *cluster) failDisk(id int32, dir string, what symptom, after int) {
	c.note("%s of %d will fail in %s, after %d more", dir, id, what.name, after)
	d := c.afflict(id, dir)
	d.update(func() {
		if !d.destroyed {
			d.failure = &trouble{symptom: what, spare: after}
		}
	})
}

// destroyDisk has a disk fail for good.
func (c *cluster) destroyDisk(id int32, dir string) {
	c.note("%s of %d is destroyed", dir, id)
	d := c.afflict(id, dir)
	d.update(func() { d.failure, d.destroyed = &trouble{symptom: everything}, true })
}

// hangDisk has a disk stop answering, for a time or until it is mended.
func (c *cluster) hangDisk(id int32, dir string, hang trouble) {
	c.note("%s of %d will hang in %s for %v, after %d more (relapse: %d)", dir, id, hang.name, hang.lasts, hang.spare, hang.relapse)
	if hang.lasts > briefHang {
		c.afflict(id, dir)
	}
	d := c.machine(id).disks.under(dir)
	d.update(func() {
		d.endHang()
		hang.over = make(chan struct{})
		d.hang = &hang
	})
}

func (d *disk) ballast() string { return filepath.Join(filepath.Dir(d.dir), "ballast") }

func (d *disk) hasReserve() bool {
	_, err := d.outsider().Stat(filepath.Join(d.dir, "odradek.reserve"))
	return err == nil
}

// fillDisk has another program take the last byte of a disk, until it is mended.
func (c *cluster) fillDisk(id int32, dir string) {
	c.t.Helper()
	c.note("%s of %d is filled", dir, id)
	d := c.afflict(id, dir)
	outsider, mountPoint := d.outsider(), filepath.Dir(dir)
	var taken int64
	if info, err := outsider.Stat(d.ballast()); err == nil {
		taken = info.Size()
	}
	// The node may write in between.
	for {
		space, err := outsider.Space(mountPoint)
		c.must(err)
		if err := outsider.Reserve(d.ballast(), taken+space.Usable); !vfs.IsFull(err) {
			c.must(errors.Join(err, outsider.SyncDir(mountPoint)))
			return
		}
	}
}

// healDisks ends the faults of a machine's disks. It leaves a node down that could not outlive them.
func (c *cluster) healDisks(id int32) {
	m := c.machine(id)
	for _, d := range m.disks {
		c.mendDisk(id, d.dir)
	}
	if m.life != nil && m.disks.doom(m.life) {
		c.kill(id)
	}
}

// mendDisk ends a disk's faults, and replaces it if it was destroyed. The node is
// asked to readmit it only if it has failed with an error.
func (c *cluster) mendDisk(id int32, dir string) {
	c.t.Helper()
	m := c.machine(id)
	d := m.disks.under(dir)
	if d.destroyed {
		// Nobody replaces a disk that is in use.
		var noticed bool
		if d.update(func() { noticed = d.unattended }); m.life != nil && !noticed {
			c.kill(id)
		}
		c.note("replace %s of %d", dir, id)
		c.must(d.insertBlank(c.rand))
	}
	outsider := d.outsider()
	c.must(errors.Join(outsider.RemoveAll(d.ballast()), outsider.SyncDir(filepath.Dir(dir))))

	var unattended bool
	d.update(func() {
		d.endHang()
		unattended, d.replaced = d.unattended, d.replaced || d.destroyed
		d.failure, d.unattended, d.destroyed = nil, false, false
	})
	if l := m.life; unattended && l != nil && !m.disks.doom(l) {
		disks := m.disks
		c.running.Go(func() { c.attend(id, l, disks, d) })
	}
}

// attend has a node readmit a disk. It asks again if it got no answer, was told
// to, or the disk has had more trouble meanwhile.
func (c *cluster) attend(id int32, l *life, disks mounts, d *disk) {
	select {
	case <-l.ready:
	case <-l.done:
	}
	for ; ; time.Sleep(moment) {
		var replaced, gone, troubled bool
		var incidents int
		if d.update(func() { replaced, gone, incidents = d.replaced, d.user != l, d.incidents }); gone || disks.doom(l) {
			return
		}
		err := c.readmit(id, d.dir, replaced)
		c.note("asked %d to readmit %s (replaced: %t): %v", id, d.dir, replaced, err)
		d.update(func() {
			troubled = d.user != l || d.incidents != incidents || d.hang != nil || d.failure != nil
			d.replaced = d.replaced && (err != nil || !replaced)
		})
		if err == nil {
			return
		}
		if errors.Is(err, kerr.KafkaStorageError) && !troubled && !disks.doom(l) {
			c.t.Errorf("node %d refuses to readmit %s, which is sound: %v", id, d.dir, err)
			return
		}
	}
}
