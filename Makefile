# docs/testing.md describes these targets.

FUZZTIME ?= 2m
# Extra flags for bench, such as BENCH='-brokers odradek -loads small'.
BENCH ?=

.PHONY: build test race faults lint cross conformance conformance-kafka interop franz-go fuzz bench

build:
	CGO_ENABLED=0 go build -o bin/odradek ./cmd/odradek

test:
	go test ./...

race:
	go test -race ./...

faults:
	go test ./test/faults -stride 1

lint:
	.ci/lint

cross:
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...

conformance:
	go test ./test/conformance

# Go's test cache cannot see a change in another process, hence -count=1.
conformance-kafka:
	go test -count=1 ./test/conformance -broker=kafka

interop:
	go test -count=1 -tags interop ./test/interop

franz-go:
	.ci/franz-go

fuzz:
	.ci/fuzz $(FUZZTIME)

bench:
	@go run ./bench $(BENCH)
