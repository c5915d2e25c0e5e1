# goreleaser release --snapshot --clean    builds everything into dist/
version: 2
project_name: relay

before:
  hooks:
    - go run ./packaging/generate .cache/generated

builds:
  - &build
    id: relay
    binary: relay
    main: ./cmd/relay
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/relay/relay/internal/version.Version={{ .Version }}"]
  - <<: *build
    id: relayctl
    binary: relayctl
    main: ./cmd/relayctl

archives:
  - files:
      - README.md
      - CHANGELOG.md
      - docs
      - { src: .cache/generated/man/*, dst: man, strip_parent: true }
      - { src: .cache/generated/completions/*, dst: completions, strip_parent: true }
      - { src: packaging/relay.*, dst: service, strip_parent: true }

nfpms:
  - formats: [deb]
    description: Carries text messages between coding agents and scripts
    maintainer: The relay maintainers
    section: devel
    contents:
      - { src: .cache/generated/man/*, dst: /usr/share/man/man1/ }
      - { src: .cache/generated/completions/relayctl.bash, dst: /usr/share/bash-completion/completions/relayctl }
      - { src: .cache/generated/completions/_relayctl, dst: /usr/share/zsh/vendor-completions/_relayctl }
      - { src: .cache/generated/completions/relayctl.fish, dst: /usr/share/fish/vendor_completions.d/relayctl.fish }
      - { src: packaging/relay.service, dst: /usr/lib/systemd/user/relay.service }
      - { src: docs, dst: /usr/share/doc/relay, type: tree }

snapshot:
  version_template: 0.2.0

changelog:
  disable: true

release:
  disable: true
