# A GitHub Actions workflow that builds one recipe on Linux, macOS and Windows.
# Copy it to .github/workflows/, set RECIPE, and set the repository variables BUILDER_GIT and
# BUILDER_REV to where builder's source is and the commit to use. The recipe must list these targets.
name: toolchain

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RECIPE: builder.yaml

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, runner: sandbox }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, runner: sandbox }
          - { os: macos-15, target: aarch64-apple-darwin, runner: host }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, runner: host }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      BUILDER_HOME: ${{ github.workspace }}/.builder-store
      BUILDER_CONFIG: ${{ github.workspace }}/.builder-settings.yaml
      TARGET: ${{ matrix.target }}
      RUNNER: ${{ matrix.runner }}
    steps:
      - name: Keep line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4

      - name: Install builder
        env:
          GIT: ${{ vars.BUILDER_GIT }}
          REV: ${{ vars.BUILDER_REV }}
        run: |
          cargo install --locked --git "$GIT" --rev "$REV" toolchain-builder
          echo '{}' >"$BUILDER_CONFIG"

      - name: Allow the sandbox, and name a Debian mirror
        if: runner.os == 'Linux'
        env:
          # A repository variable: the URL of the folder that holds dists/ and pool/.
          MIRROR: ${{ vars.DEBIAN_MIRROR }}
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap debian-archive-keyring
          echo "debian: {mirror: '${MIRROR:?set the variable DEBIAN_MIRROR}'}" >"$BUILDER_CONFIG"

      - name: Add rustc's own profile tools
        if: matrix.runner == 'host'
        run: rustup component add llvm-tools

      - name: Build
        run: builder build "$RECIPE" --target "$TARGET" --runner "$RUNNER" --out dist

      - name: Show the report
        run: cat dist/*.report.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error
