package main

// A figure is a kind of number that rounds yield.
type figure struct {
	name, unit     string
	higherIsBetter bool
	// absolute is set for one that has a target of its own, and no ratio to Kafka's.
	absolute bool
}

func (f figure) String() string { return f.name + " (" + f.unit + ")" }

// sample holds the figures of one round.
type sample map[figure]float64

var (
	startTime   = figure{name: "time", unit: "ms"}
	serveTime   = figure{name: "time without formatting", unit: "ms"}
	createTime  = figure{name: "time to create", unit: "ms"}
	restartTime = figure{name: "restart after `kill -9`", unit: "ms"}
	settleTime  = figure{name: "time", unit: "ms"}
	loadTime    = figure{name: "from the first reply", unit: "ms"}
	launchTime  = figure{name: "from the launch", unit: "ms"}
	idleMemory  = figure{name: "idle memory", unit: "MiB"}
	idleCPU     = figure{name: "idle CPU", unit: "%"}
	busyMemory  = figure{name: "resident memory", unit: "MiB"}
	writeCPU    = figure{name: "write CPU", unit: "s/GB"}
	readCPU     = figure{name: "read CPU", unit: "s/GB"}
	writeRate   = figure{name: "write rate", unit: "MB/s", higherIsBetter: true}
	requestCPU  = figure{name: "CPU", unit: "µs"}
	requestRate = figure{name: "rate", unit: "req/s", higherIsBetter: true}
	commitRate  = figure{name: "rate", unit: "txn/s", higherIsBetter: true}
	medianDelay = figure{name: "p50", unit: "ms"}
	tailDelay   = figure{name: "p99", unit: "ms"}

	recordCPU   = figure{name: "CPU for a record", unit: "µs"}
	meanDelay   = figure{name: "mean", unit: "ms"}
	readRate    = figure{name: "read rate", unit: "MB/s", higherIsBetter: true}
	connectTime = figure{name: "time to connect and ask", unit: "ms"}
	joinTime    = figure{name: "time to join and commit", unit: "ms"}
	storeTime   = figure{name: "time to create, sync and stop", unit: "ms"}
	cleanStart  = figure{name: "clean start", unit: "ms"}

	reloadedMemory = figure{name: "idle memory after a restart", unit: "MiB"}

	checkedCPU    = figure{name: "CPU as a share of a super user's", unit: "%", absolute: true}
	watchedCPU    = figure{name: "CPU as a share of that with none", unit: "%", absolute: true}
	heldWriteRate = figure{name: "its rate", unit: "MB/s", absolute: true}
	otherRate     = figure{name: "another's rate as a share of its rate alone", unit: "%", absolute: true}

	worsePause      = figure{name: "the worse case", unit: "ms"}
	brokerPause     = figure{name: "it is not the controller", unit: "ms"}
	controllerPause = figure{name: "it is the controller", unit: "ms"}
)
