name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - name: Install Rust
        run: |
          rustup toolchain install 1.100 --profile minimal --target wasm32-wasip2
          rustup default 1.100
      - name: Test
        run: cargo test --workspace --locked
      - name: Package
        run: packaging/build dist
      - name: Run the demo from the archive
        working-directory: dist
        run: |
          tar -xzf reeve-*.tar.gz --strip-components 1
          ./reeve demo
          ./reeve service stop
      - uses: actions/upload-artifact@v7
        with:
          name: reeve-${{ runner.os }}-${{ runner.arch }}
          path: |
            dist/*.tar.gz
            dist/*.tgz
