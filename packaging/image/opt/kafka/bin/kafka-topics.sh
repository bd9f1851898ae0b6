#!/bin/sh
exec /usr/local/bin/odradek kafka-topics "$@"
