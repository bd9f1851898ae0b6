version: "2"

run:
  build-tags: [cluster, ecosystem, interop, mutants, overload, packages, torture, volumes]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        disk-through-vfs:
          files:
            - "**/internal/storage/**"
            - "**/internal/replica/**"
            - "**/internal/coordinator/**"
            - "**/internal/quorum/**"
            - "**/internal/membership/**"
            - "**/internal/controller/**"
            - "**/internal/metadata/**"
            - "**/internal/api/**"
            - "**/internal/batch/**"
            - "!$test"
          deny:
            - {pkg: os, desc: "reach the disk through internal/vfs, so that tests can cut its power"}
        queue:
          files: ["**/queue/**", "!$test"]
          deny:
            - {pkg: github.com/odradek-mq/odradek/, desc: "a program that imports only queue links none of the broker"}
        tools:
          list-mode: lax
          files: ["**/internal/tools/**", "!$test"]
          deny:
            - {pkg: github.com/odradek-mq/odradek/internal/, desc: "the tools are ordinary clients, with no back door into the broker"}
          allow:
            - github.com/odradek-mq/odradek/internal/tools
            - github.com/odradek-mq/odradek/internal/wire/private
            - github.com/odradek-mq/odradek/internal/ids
            # A client's settings, stores and logins have the broker's formats.
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/auth/certs
            - github.com/odradek-mq/odradek/internal/auth/sasl
            # The files of a node that is not running.
            - github.com/odradek-mq/odradek/internal/offline
        # Imports point down this list. Each rule denies the whole module to a layer,
        # then allows the layers below it. Tests may import upwards.
        node:
          list-mode: lax
          files: ["**/internal/node/**", "**/internal/offline/**", "!$test"]
          deny: &module
            - {pkg: github.com/odradek-mq/odradek/, desc: imports point down the list of layers in .golangci.yml}
          allow:
            - github.com/odradek-mq/odradek/internal/node
            - github.com/odradek-mq/odradek/internal/monitor
            - github.com/odradek-mq/odradek/internal/server
            - github.com/odradek-mq/odradek/internal/api
            - github.com/odradek-mq/odradek/internal/coordinator
            - github.com/odradek-mq/odradek/internal/replica
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/clients
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        server:
          list-mode: lax
          files: ["**/internal/server/**", "**/internal/monitor/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/server
            - github.com/odradek-mq/odradek/internal/api
            - github.com/odradek-mq/odradek/internal/coordinator
            - github.com/odradek-mq/odradek/internal/replica
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/clients
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/api
            - github.com/odradek-mq/odradek/internal/coordinator
            - github.com/odradek-mq/odradek/internal/replica
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/clients
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        coordinator:
          list-mode: lax
          files: ["**/internal/coordinator/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/coordinator
            - github.com/odradek-mq/odradek/internal/replica
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        replica:
          list-mode: lax
          files: ["**/internal/replica/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/replica
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        membership:
          list-mode: lax
          files: ["**/internal/membership/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/membership
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        controller:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/controller
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        quorum:
          list-mode: lax
          files: ["**/internal/quorum/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/quorum
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        peer:
          list-mode: lax
          files: ["**/internal/peer/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/peer
            - github.com/odradek-mq/odradek/internal/storage/iolock
            - github.com/odradek-mq/odradek/internal/wire
        metadata:
          list-mode: lax
          files: ["**/internal/metadata/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/metadata
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/storage
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        auth-quota-and-clients:
          list-mode: lax
          files: ["**/internal/auth/**", "**/internal/quota/**", "**/internal/clients/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/quietlog
            - github.com/odradek-mq/odradek/internal/auth
            - github.com/odradek-mq/odradek/internal/quota
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/chans
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        wire-and-batch:
          list-mode: lax
          files: ["**/internal/wire/**", "**/internal/batch/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/wire
            - github.com/odradek-mq/odradek/internal/batch
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/config
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        vfs:
          list-mode: lax
          files: ["**/internal/vfs/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/vfs
            - github.com/odradek-mq/odradek/internal/metrics
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        reject:
          list-mode: lax
          files: ["**/internal/reject/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/reject
            - github.com/odradek-mq/odradek/internal/ids
        ids:
          list-mode: lax
          files: ["**/internal/ids/**", "**/internal/metrics/**", "**/internal/quietlog/**", "**/internal/chans/**", "!$test"]
          deny: *module
          allow:
            - github.com/odradek-mq/odradek/internal/ids
  exclusions:
    warn-unused: false
    rules:
      # A deferred or cleanup Close has nobody to report to. Closes that matter are checked.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
      - linters: [errcheck]
        path: _test\.go$
        text: '\.Close` is not checked'
      # These methods are those of kmsg's interfaces, which document them.
      - linters: [revive]
        path: internal/wire/private/
        text: exported method

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/odradek-mq/odradek]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
