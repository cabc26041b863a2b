name: test

on: [push, pull_request]

permissions:
  contents: read

env:
  # A test that a system could run, and does not, fails.
  WAITBENCH_TEST_ALL: 1

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      # The fault tests need namespaces, which Ubuntu refuses to users, and a few need root.
      - if: runner.os == 'Linux'
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" cargo test
      - if: runner.os != 'Linux'
        run: cargo test

  freebsd:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: vmactions/freebsd-vm@v1
        with:
          usesh: true
          envs: WAITBENCH_TEST_ALL
          copyback: false
          prepare: |
            pkg install -y rustup-init
            rustup-init -y --profile minimal
          run: |
            . "$HOME/.cargo/env"
            cargo test
