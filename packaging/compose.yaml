# Three nodes, for clients on this machine at localhost:9092, :9093 and :9094, and for other
# services in this file at kafka-1:19092 and so on. The console is at http://localhost:9680.
#
#   docker build -t odradek .
#   docker compose -f packaging/compose.yaml up --wait
name: odradek

x-node: &node
  image: odradek
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  healthcheck:
    test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:19092
    interval: 2s
    retries: 30

x-settings: &settings
  CLUSTER_ID: b2RyYWRlay1jb21wb3NlLg
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:19093,2@kafka-2:19093,3@kafka-3:19093
  KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:19093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_HTTP_LISTEN: ":9680"

services:
  kafka-1:
    <<: *node
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9680:9680"]
    volumes: ["data-1:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-1:19092,OUTSIDE://localhost:9092

  kafka-2:
    <<: *node
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["data-2:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-2:19092,OUTSIDE://localhost:9093

  kafka-3:
    <<: *node
    ports: ["127.0.0.1:9094:9092"]
    volumes: ["data-3:/var/lib/kafka/data"]
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-3:19092,OUTSIDE://localhost:9094

volumes:
  data-1:
  data-2:
  data-3:
