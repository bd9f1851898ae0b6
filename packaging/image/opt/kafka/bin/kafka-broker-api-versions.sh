#!/bin/sh
exec /usr/local/bin/odradek kafka-broker-api-versions "$@"
