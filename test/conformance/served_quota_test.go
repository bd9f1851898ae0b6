package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

func servedQuota() map[kmsg.Key]versionRange { return nil }
