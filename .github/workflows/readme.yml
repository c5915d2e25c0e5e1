# Runs the README's commands as a new user would. The full checks are in .ci/run.
name: README

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  readme:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version: "1.27"
      - run: ./examples/worktrees.sh
      - run: go install ./cmd/...
      - run: .ci/first-use "$(go env GOPATH)/bin"
      - run: go test ./...
