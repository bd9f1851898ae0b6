package main

// A row is a line of the report. Its targets are ratios: how many times better
// than Kafka. First is the least that will do, and goal what is aimed at; 0 is no target.
type row struct {
	title       string
	load        string
	figure      figure
	first, goal float64
	// kafkaLoad, if set, is the load whose figure stands for Kafka.
	kafkaLoad string
	// short names a row with a goal in the chart.
	short string
}

func rows() []row {
	const (
		start      = "Empty directory to first acknowledged record"
		bulk       = "Bulk: 16 records of 1 KiB a batch"
		small      = "Small: one 100 B record a request, 12 connections"
		latency    = "2,000 records of 1 KiB a second, to a waiting consumer"
		wide       = "The same, and the consumer has 999 idle partitions too"
		javaBulk   = "Kafka's ProducerPerformance and ConsumerPerformance, 1 KiB"
		partitions = "10,000 partitions, a record in each"
		commits    = "Offset commits, 12 groups, one at a time each"
		offsets    = "Loading a million committed offsets"
		txns       = "One-record transactions, 12 franz-go producers"
		idle       = "A million idle transactional ids"
		bulkTLS    = "Bulk under TLS"
		acls       = "Small, checked against 10,000 ACLs"
		quota      = "Bulk from a client that is held to 5 MB/s"
		failover   = "Three nodes: pause in writes after the leader's `kill -9`"
		bulk3      = "Three nodes: bulk"
		small3     = "Three nodes: small"
		latency3   = "Three nodes: 500 records of 1 KiB a second"
	)
	return []row{
		{title: start, load: "start", figure: startTime, first: 50, goal: 100, short: "First start"},
		{title: start, load: "start", figure: serveTime},
		{title: start, load: "start", figure: restartTime, first: 50, goal: 100, short: "Restart"},
		{title: start, load: "start", figure: idleMemory, first: 10, goal: 15, short: "Idle memory"},
		{title: bulk, load: "bulk", figure: writeCPU, first: 1.4, goal: 2, short: "Bulk write CPU"},
		{title: bulk, load: "bulk", figure: writeRate},
		{title: bulk, load: "bulk", figure: readCPU, first: 0.9, goal: 1.2, short: "Bulk read CPU"},
		{title: bulk, load: "bulk", figure: busyMemory, first: 10, goal: 15, short: "Bulk memory"},
		{title: "Tiny: 150 records of 100 B a batch", load: "tiny", figure: writeCPU, first: 1.6, goal: 2.4, short: "Tiny write CPU"},
		{title: "Tiny, lz4", load: "tiny-lz4", figure: writeCPU, first: 1.2, goal: 1.6, short: "Tiny lz4 CPU"},
		{title: "Tiny, zstd", load: "tiny-zstd", figure: writeCPU, first: 1.1, goal: 1.5, short: "Tiny zstd CPU"},
		{title: small, load: "small", figure: requestCPU, first: 3, goal: 5, short: "Small CPU"},
		{title: small, load: "small", figure: requestRate, first: 2.5, goal: 4, short: "Small rate"},
		{title: "Spread: a record to each of 100 partitions a request, one at a time", load: "spread", figure: requestRate, first: 2, goal: 3, short: "Spread rate"},
		{title: latency, load: "latency", figure: medianDelay, first: 1.1, goal: 1.5, short: "Latency p50"},
		{title: latency, load: "latency", figure: tailDelay, first: 3, goal: 10, short: "Latency p99"},
		{title: latency, load: "latency", figure: recordCPU},
		{title: wide, load: "latency-wide", figure: medianDelay},
		{title: wide, load: "latency-wide", figure: tailDelay},
		{title: wide, load: "latency-wide", figure: recordCPU},
		{title: partitions, load: "partitions", figure: createTime, first: 10, goal: 30, short: "10,000 partitions: create"},
		{title: partitions, load: "partitions", figure: restartTime, first: 10, goal: 40, short: "10,000 partitions: restart"},
		{title: partitions, load: "partitions", figure: idleMemory, first: 4, goal: 8, short: "10,000 partitions: memory"},
		{title: partitions, load: "partitions", figure: idleCPU, first: 5, goal: 10, short: "10,000 partitions: idle CPU"},
		{title: commits, load: "commits", figure: requestRate, first: 2, goal: 3, short: "Offset commits"},
		{title: commits, load: "commits", figure: requestCPU},
		{title: "200 members settle on 2,000 partitions, consumer protocol", load: "settle", figure: settleTime, first: 1},
		{title: "The same, classic protocol", load: "settle-classic", figure: settleTime, first: 1},
		{title: offsets, load: "offsets", figure: loadTime, first: 1},
		{title: offsets, load: "offsets", figure: launchTime},
		{title: txns, load: "transactions", figure: commitRate, first: 2, goal: 4, short: "Transactions"},
		{title: txns, load: "transactions", figure: requestCPU},
		{title: idle, load: "idle-ids", figure: idleMemory},
		{title: idle, load: "idle-ids", figure: reloadedMemory},
		{title: "Loading them", load: "idle-ids", figure: loadTime},
		{title: "Loading them", load: "idle-ids", figure: launchTime},
		{title: "Synced: small", load: "small-synced", figure: requestRate, first: 4, goal: 8, short: "Synced small"},
		{title: "Synced: spread", load: "spread-synced", figure: requestRate, first: 15, goal: 40, short: "Synced spread"},
		{title: "Synced: small, against Kafka **not** syncing", load: "small-synced", kafkaLoad: "small", figure: requestRate, first: 0.8, goal: 1.5, short: "Synced small, Kafka unsynced"},
		{title: javaBulk, load: "java-bulk", figure: writeRate},
		{title: javaBulk, load: "java-bulk", figure: writeCPU},
		{title: javaBulk, load: "java-bulk", figure: readRate},
		{title: javaBulk, load: "java-bulk", figure: readCPU},
		{title: "Kafka's EndToEndLatency, 1 KiB", load: "java-latency", figure: meanDelay},
		{title: bulkTLS, load: "bulk-tls", figure: writeCPU, first: 1},
		{title: bulkTLS, load: "bulk-tls", figure: writeRate},
		{title: bulkTLS, load: "bulk-tls", figure: readCPU, first: 1},
		{title: acls, load: "acls", figure: requestCPU},
		{title: acls, load: "acls", figure: checkedCPU},
		{title: quota, load: "quota", figure: heldWriteRate},
		{title: quota, load: "quota", figure: otherRate},
		{title: "Small, with metrics", load: "metrics", figure: watchedCPU},
		{title: failover, load: "failover", figure: worsePause, first: 3, goal: 8, short: "3 nodes: failover"},
		{title: failover, load: "failover", figure: brokerPause},
		{title: failover, load: "failover", figure: controllerPause},
		{title: bulk3, load: "bulk-3", figure: writeCPU, first: 2.5, goal: 4, short: "3 nodes: bulk CPU"},
		{title: bulk3, load: "bulk-3", figure: writeRate},
		{title: small3, load: "small-3", figure: requestRate, first: 4, goal: 8, short: "3 nodes: small rate"},
		{title: small3, load: "small-3", figure: requestCPU},
		{title: latency3, load: "latency-3", figure: medianDelay},
		{title: latency3, load: "latency-3", figure: tailDelay, first: 5, goal: 10, short: "3 nodes: p99"},
	}
}

// growthRows compare a load with its baseline, which is a tenth its size.
func growthRows() []row {
	const (
		partitions  = "10,000 and 100,000 partitions"
		connections = "1,000 and 10,000 connections"
		groups      = "5,000 and 50,000 groups"
		stored      = "0.2 and 2 GB stored"
	)
	return []row{
		{title: partitions, load: "logs-10x", figure: createTime},
		{title: partitions, load: "logs-10x", figure: storeTime},
		{title: partitions, load: "logs-10x", figure: cleanStart},
		{title: partitions, load: "logs-10x", figure: restartTime},
		{title: partitions, load: "logs-10x", figure: idleMemory},
		{title: partitions, load: "logs-10x", figure: idleCPU},
		{title: connections, load: "connections-10x", figure: connectTime},
		{title: connections, load: "connections-10x", figure: idleMemory},
		{title: groups, load: "groups-10x", figure: joinTime},
		{title: groups, load: "groups-10x", figure: idleMemory},
		{title: groups, load: "groups-10x", figure: launchTime},
		{title: stored, load: "stored-10x", figure: cleanStart},
		{title: stored, load: "stored-10x", figure: idleMemory},
	}
}
