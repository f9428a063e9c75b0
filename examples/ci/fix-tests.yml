# `reeve run` in a CI job, here for GitHub Actions: copy this to .github/workflows/.
# The agent gets no token for the repository. What it did comes out as a patch, for a person to review.
name: Fix the tests
on: workflow_dispatch

permissions:
  contents: read

jobs:
  fix:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-node@v6
        with:
          node-version: 26

      - name: Install Reeve, its sandbox and the agent
        env:
          REEVE_SOURCE: ${{ vars.REEVE_SOURCE }} # The address from which you clone Reeve.
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          # Ubuntu keeps bubblewrap from the user namespaces that it needs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          rustup toolchain install 1.100 --profile minimal --target wasm32-wasip2
          cargo +1.100 install --git "$REEVE_SOURCE" --locked reeve
          npm install --global @agentclientprotocol/claude-agent-acp
          mkdir -p ~/.config/reeve
          printf '%s\n' 'default_agent = "claude"' 'confinement = "required"' > ~/.config/reeve/config.toml

      # It fails unless the agent ends normally, keeps out of tests/, and makes the check pass.
      - name: Fix the tests
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: reeve run --id fix --env ANTHROPIC_API_KEY --timeout 30m --forbid tests --check "make test" --fix 2 "Make the tests pass."

      - name: Write the patch
        run: reeve show fix --diff > "$RUNNER_TEMP/fix.patch"

      - uses: actions/upload-artifact@v7
        with:
          name: fix
          path: ${{ runner.temp }}/fix.patch
