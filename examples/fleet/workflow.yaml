# A GitHub Actions job. Copy it to .github/workflows/, with topoform.yaml at the repository's root.
# It needs no cluster and no key.
name: fleet
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    defaults:
      run: {shell: bash} # for pipefail
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install github.com/topoform/topoform/cmd/topoform@latest
      - name: Show what changes on each cluster
        run: topoform golden -c topoform.yaml -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Check each cluster
        if: ${{ !cancelled() }}
        run: topoform check -c topoform.yaml
      - name: See that the manifests for Argo CD or Flux are current
        if: ${{ !cancelled() }}
        run: |
          topoform render -c topoform.yaml -l 'tier!=secrets' --gitops --output-dir rendered
          git add --intent-to-add rendered && git diff --exit-code rendered
