# An image that takes the place of apache/kafka. docs/containers.md is its manual.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /odradek ./cmd/odradek

FROM alpine:3.22
# Testcontainers and many health checks need bash. The user has the name and id that
# apache/kafka's has, and its group may write for platforms that choose another id.
# hadolint ignore=DL3018
RUN apk add --no-cache bash \
    && adduser -D -u 1000 appuser \
    && install -d -o appuser -g root -m 775 /var/lib/kafka/data /etc/kafka/secrets /mnt/shared/config
COPY packaging/image/ /
COPY --from=build /odradek /usr/local/bin/odradek
ENV PATH=/opt/kafka/bin:$PATH
USER 1000
EXPOSE 9092
VOLUME ["/var/lib/kafka/data", "/etc/kafka/secrets", "/mnt/shared/config"]
CMD ["/etc/kafka/docker/run"]
