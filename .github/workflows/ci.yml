name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # Debian, because Ubuntu's Chromium is a snap. Trixie, because the tests need Node 20.
    container: python:3.13-trixie
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests take earlier releases from the history.
      # The workspace belongs to the runner's user, and the container runs as root.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
