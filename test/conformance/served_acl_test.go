package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

func servedACL() map[kmsg.Key]versionRange { return nil }
