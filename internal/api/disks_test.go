package api_test

import (
	"reflect"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// runOnDisks runs a test on a node with the directories /a and /b, and the topic "t" in /a.
func runOnDisks(t *testing.T, test func(*rig), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		r := newRig(t, disk, "", append(settings, "log.dirs=/a,/b")...)
		r.disk = disk
		r.wantCode(r.move("/a"), kerr.UnknownTopicOrPartition)
		r.createTopic("t", 1)
		r.produce(plainBatch(10))
		test(r)
	})
}

func moveRequest(dir string) *kmsg.AlterReplicaLogDirsRequest {
	return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
		{Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "t", Partitions: []int32{0}}}},
	}}
}

// move sends partition 0 of the topic "t" to a directory.
func (r *rig) move(dir string) int16 {
	r.Helper()
	return ask[*kmsg.AlterReplicaLogDirsResponse](r, moveRequest(dir)).Topics[0].Partitions[0].ErrorCode
}

func (r *rig) disks() []private.Disk {
	r.Helper()
	resp := ask[*private.ListDisksResponse](r, new(private.ListDisksRequest))
	r.wantCode(resp.ErrorCode, nil)
	return resp.Disks
}

func (r *rig) readmit(path string, timeoutMillis int32) *private.ReadmitDiskResponse {
	r.Helper()
	return ask[*private.ReadmitDiskResponse](r, &private.ReadmitDiskRequest{Path: path, TimeoutMillis: timeoutMillis})
}

func TestDisksNeedARightOnTheCluster(t *testing.T) {
	runOnDisks(t, func(r *rig) {
		r.denied = []auth.Resource{auth.Cluster.Named(auth.ClusterName)}
		listed := ask[*private.ListDisksResponse](r, new(private.ListDisksRequest))
		r.wantCode(listed.ErrorCode, kerr.ClusterAuthorizationFailed)
		r.wantCode(r.readmit("/unknown", 1000).ErrorCode, kerr.ClusterAuthorizationFailed)
		r.wantCode(r.move("/b"), kerr.ClusterAuthorizationFailed)

		r.denied = nil
		synctest.Wait()
		if b := r.disks()[1]; listed.Disks != nil || b.Partitions != 0 || b.Moves != nil {
			r.Errorf("a stranger was shown %+v, and /b is now %+v", listed.Disks, b)
		}
	})
}

func TestAMoveIsListedWithItsDestination(t *testing.T) {
	runOnDisks(t, func(r *rig) {
		r.wantCode(r.move("/b"), nil)
		synctest.Wait()
		a, b := r.disks()[0], r.disks()[1]
		if want := []private.Move{{Topic: "t", OffsetLag: 1}}; a.Partitions != 1 || a.Moves != nil || b.Partitions != 0 || !reflect.DeepEqual(b.Moves, want) {
			r.Errorf("the disks are %+v and %+v", a, b)
		}
	}, "replica.alter.log.dirs.io.max.bytes.per.second=0")
}

func TestAFailedDiskIsListedWithItsReasonUntilItIsReadmitted(t *testing.T) {
	runOnDisks(t, func(r *rig) {
		r.wantCode(r.move("/b"), nil)
		synctest.Wait()
		sound := r.disks()[1]
		r.disk.Intercept(func(op vfs.Op) error {
			if strings.HasPrefix(op.Path, "/b") {
				return syscall.EIO
			}
			return nil
		})
		if b := r.disks()[1]; b.State != private.Offline || b.ID != sound.ID || !strings.Contains(b.Reason, syscall.EIO.Error()) || b.Partitions != -1 {
			r.Errorf("the failed disk is %+v", b)
		}
		r.wantCode(r.readmit("/b", 0).ErrorCode, kerr.InvalidRequest)
		r.wantCode(r.readmit("b", 60_000).ErrorCode, kerr.LogDirNotFound)
		refusal := r.readmit("/b", 60_000)
		r.wantCode(refusal.ErrorCode, kerr.KafkaStorageError)
		if !strings.Contains(refusal.ErrorMessage, syscall.EIO.Error()) {
			r.Errorf("the refusal says %q", refusal.ErrorMessage)
		}

		r.disk.Intercept(func(vfs.Op) error { return nil })
		for _, wasOnline := range []bool{false, true} {
			resp := r.readmit("/b", 60_000)
			r.wantCode(resp.ErrorCode, nil)
			if d := resp.Disk; resp.WasOnline != wasOnline || d.State != private.Online || d.ID != sound.ID || d.Partitions != 1 {
				r.Errorf("the answer is %+v, want WasOnline to be %v", resp, wasOnline)
			}
		}
	})
}

func TestAReplicaThatIsOnAnotherBrokerIsNotAvailableToMove(t *testing.T) {
	runCluster(t, 3, func(nodes []*rig) {
		nodes[0].createTopic("t", 1)
		synctest.Wait()
		partition, _ := nodes[0].service.Member.Image().Topic("t").Partition(0)
		for _, r := range nodes {
			if r.service.Settings.NodeID == partition.Leader {
				r.wantCode(r.move("/data"), nil)
			} else {
				r.wantCode(r.move("/data"), kerr.ReplicaNotAvailable)
			}
		}
	})
}

func TestPrivateAPIsAreBoundedAndKeptOffTheControllersListener(t *testing.T) {
	runCluster(t, 1, func(nodes []*rig) {
		r := nodes[0]
		for _, key := range private.Keys() {
			refuses := func(version int16, size int) {
				r.Helper()
				if _, err := r.client.Admit(wire.Kind{Key: key.Int16(), Version: version}, size); err == nil || !strings.Contains(err.Error(), private.NameForKey(key)) {
					r.Errorf("v%d of %d bytes: got %v, want a refusal that names API %d", version, size, err, key)
				}
			}
			r.connect("PLAINTEXT")
			refuses(1, 100)
			refuses(0, 1<<20)
			r.connect("CONTROLLER")
			refuses(0, 100)
		}
	})
}
