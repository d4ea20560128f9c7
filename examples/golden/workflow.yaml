# A GitHub Actions job. Copy it to .github/workflows/, with topoform.yaml at the repository's root.
name: charts
on: pull_request
permissions:
  contents: read
jobs:
  golden:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install github.com/topoform/topoform/cmd/topoform@latest
      - name: Compare with the golden files
        shell: bash # for pipefail
        run: topoform golden -c topoform.yaml -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Check that every topology can be drained
        if: ${{ !cancelled() }}
        run: topoform check -c topoform.yaml
