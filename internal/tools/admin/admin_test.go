package admin_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/brokertest"
	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	began := time.Now()
	_, err = admin.Diagnose(t.Context(), admin.Options{Timeout: timeout, Version: "test"}, silent.Addr().String())
	if took := time.Since(began); took >= 2*timeout || !admin.IsUnreachable(err) || !strings.Contains(err.Error(), "it does not answer") {
		t.Errorf("after %v: %v", took, err)
	}
}

func TestACordonThatIsNotAnsweredIsUndone(t *testing.T) {
	t.Parallel()
	cluster := brokertest.Start(t)
	c, err := admin.Connect(t.Context(), admin.Options{Servers: cluster.Addrs(), Timeout: 10 * time.Second, Version: "test"})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	cluster.LoseReply(brokertest.Request{API: "IncrementalAlterConfigs", Times: brokertest.UntilCleared})
	if _, err := c.Cordon(t.Context(), 1); err == nil {
		t.Fatal("no error")
	}
	settings, err := c.Settings(t.Context(), admin.OfNode(1))
	if got := settings.Value("cordoned.log.dirs"); err != nil || got != "" {
		t.Errorf("the cordon is %q, with error %v", got, err)
	}
}
