name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Allow the network namespace that keeps each case offline
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        continue-on-error: true
      - run: ./tox -e nightly -- --minutes 20 --shard ${{ matrix.shard }}/2 --out nightly
      - name: The simulator agrees with real processes
        if: ${{ matrix.shard == 2 && !cancelled() }}
        run: AGREEMENT_SEEDS=100 ./tox -e test -- tests/runplan/simulator/test_agreement.py -n 4
      - name: runplan's rule holds in real repositories
        if: ${{ matrix.shard == 2 && !cancelled() }}
        run: GIT_SEEDS=500 ./tox -e test -- tests/runplan/host/git/test_only_checked_work_lands.py -n 4
      - name: Every sound harness passes the whole catalogue
        if: ${{ matrix.shard == 1 && !cancelled() }}
        run: ./tox -e sound
      - if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        run: cat nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: nightly-${{ matrix.shard }}
          path: nightly
          include-hidden-files: true # A bundle's journal is under .runplan.
