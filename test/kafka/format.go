package kafka

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// ClusterID is the id with which new brokers are formatted.
const ClusterID = "b2RyYWRlay1yZWZlcmVuYw"

var bootstrapServers = regexp.MustCompile(`(?m)^controller\.quorum\.bootstrap\.servers=(.+)$`)

// format prepares the directories that a server.properties names.
func format(ctx context.Context, config string) error {
	settings, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	args := []string{"format", "--cluster-id", ClusterID, "--config", config}
	if servers := bootstrapServers.FindSubmatch(settings); servers != nil {
		args = append(args, "--initial-controllers", initialControllers(string(servers[1])))
	}
	if out, err := Tool(ctx, "kafka.tools.StorageTool", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// initialControllers makes voters of the bootstrap servers of a dynamic quorum,
// which are nodes 1 to n in order. Every node must give each the same directory id.
func initialControllers(servers string) string {
	var voters []string
	for i, addr := range strings.Split(servers, ",") {
		dirID := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "directory-%06d", i+1))
		voters = append(voters, fmt.Sprintf("%d@%s:%s", i+1, addr, dirID))
	}
	return strings.Join(voters, ",")
}
