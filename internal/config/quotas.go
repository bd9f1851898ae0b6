package config

import "time"

// Quotas holds the fixed settings of quotas.
type Quotas struct {
	// Window is for bytes, request time and new connections, and ControllerWindow for
	// changes to topics.
	Window, ControllerWindow QuotaWindow
}

// QuotaWindow is the time over which a rate is measured, which decides how large a
// burst may be.
type QuotaWindow struct {
	Samples int
	Sample  time.Duration
}

func (ld *loader) loadQuotas() {
	window := func(prefix string) QuotaWindow {
		return QuotaWindow{
			Samples: int(toInt(ld.value(prefix + "num"))),
			Sample:  time.Duration(toInt(ld.value(prefix+"size.seconds"))) * time.Second,
		}
	}
	ld.Quotas = Quotas{Window: window("quota.window."), ControllerWindow: window("controller.quota.window.")}
	if _, err := ld.Live(Dynamic{}).ConnectionLimits(); err != nil && !ld.unsound(perHostKey, hostOverridesKey) {
		ld.faults = append(ld.faults, err)
	}
}
