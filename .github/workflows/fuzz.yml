name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  campaign:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3, 4, 5, 6, 7]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --path .
      # Each night starts where no earlier one has got to.
      - run: >-
          wavecheck fuzz --seconds 3600 --seed $((GITHUB_RUN_NUMBER << 40))
          --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out findings
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: findings-${{ matrix.shard }}
          path: findings
          if-no-files-found: ignore
