# docs/testing.md describes these targets.

FUZZTIME ?= 2m
# Extra flags for bench, such as BENCH='-brokers odradek -loads small'.
BENCH ?=
# The size of the cluster for conformance, interop and franz-go: 1 or 3.
NODES ?= 1
# How many random schedules sim runs, unless FOR is set.
SEEDS ?= 100
# How long sim, torture and soak run, with a unit, such as 30m.
FOR ?=
# The seed that sim and torture begin with.
SEED ?= 1
# What dist builds for, such as linux/arm64. By default Linux and macOS, each on amd64 and arm64.
PLATFORMS ?=
# Extra flags for go test, such as TESTFLAGS='-v -run Leader'.
TESTFLAGS ?=

.PHONY: build console dist packages cli-kafka oracle test race faults sim mutants torture overload soak cluster cluster-secured volumes lint cross conformance conformance-kafka queue-kafka interop ecosystem franz-go fuzz bench

build:
	CGO_ENABLED=0 go build -o bin/odradek ./cmd/odradek

dist:
	rm -rf dist
	packaging/dist dist $(PLATFORMS)

test:
	go test ./... $(TESTFLAGS)

race:
	CGO_ENABLED=1 go test -race ./... $(TESTFLAGS)

faults:
	go test ./test/faults -stride 1 $(TESTFLAGS)
	go test ./internal/storage/logdir -run Follower -seeds 10 $(TESTFLAGS)

sim:
	go test -timeout 0 ./test/sim -seed $(SEED) -seeds $(SEEDS) $(if $(FOR),-count=1 -v -run NoSchedule -for $(FOR)) $(TESTFLAGS)

# Go's test cache cannot see a change in another process, hence -count=1 here and below.
mutants:
	go test -count=1 -timeout 0 -v -tags mutants ./test/mutants $(TESTFLAGS)

torture:
	go test -count=1 -timeout 0 -v -tags torture ./test/torture -seed $(SEED) $(if $(FOR),-for $(FOR)) $(TESTFLAGS)

overload:
	go test -count=1 -timeout 0 -parallel 3 -tags overload ./test/overload $(TESTFLAGS)

soak:
	go test -count=1 -timeout 0 -v -tags overload ./test/overload -run TestSoak -for $(or $(FOR),30m) $(TESTFLAGS)

# These tests mostly wait, so more of them run at once than there may be cores.
cluster:
	go test -count=1 -parallel 3 -tags cluster ./test/cluster ./test/outside $(TESTFLAGS)

cluster-secured:
	go test -count=1 -parallel 3 -tags cluster ./test/cluster -secured $(TESTFLAGS)

volumes:
	go test -count=1 -parallel 4 -tags volumes ./test/faults/volumes $(TESTFLAGS)

packages:
	go test -count=1 -timeout 30m -tags packages ./test/packages $(TESTFLAGS)

console: build
	test/console/install
	npm --prefix test/console test --silent -- $(TESTFLAGS)

lint:
	.ci/lint

# The build for macOS shares nothing with the others and is not kept, so it is spared the cost of optimizing.
cross:
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...

conformance:
	go test ./test/conformance -nodes $(NODES) $(TESTFLAGS)

conformance-kafka:
	go test -count=1 ./test/conformance -broker=kafka -nodes $(NODES) $(TESTFLAGS)

queue-kafka:
	go test -count=1 -parallel 16 ./queue -kafka -run Wire $(TESTFLAGS)

cli-kafka:
	go test -count=1 ./internal/tools/cli -kafka -run AnyBroker $(TESTFLAGS)

oracle: conformance-kafka queue-kafka cli-kafka

interop:
	go test -count=1 -tags interop ./test/interop -nodes $(NODES) $(TESTFLAGS)

ecosystem:
	go test -count=1 -timeout 30m -tags ecosystem ./test/ecosystem $(TESTFLAGS)

franz-go:
	.ci/franz-go -nodes $(NODES) $(TESTFLAGS)

fuzz:
	.ci/fuzz $(FUZZTIME)

bench:
	@go run ./bench $(BENCH)
