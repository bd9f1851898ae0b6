package conformance

import "github.com/twmb/franz-go/pkg/kmsg"

func servedScram() map[kmsg.Key]versionRange { return nil }
