# An example for GitHub Actions in a fork of llvm-project: does a pull request make a verdict on an AMDGPU test worse?
# Set the variable GCN_TV_URL to where gcn-tv is cloned from.
name: gcn-tv
on:
  pull_request:
    paths: ["llvm/lib/Target/AMDGPU/**", "llvm/lib/CodeGen/**"]
permissions:
  contents: read
jobs:
  lit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Install gcn-tv
        env:
          URL: ${{ vars.GCN_TV_URL }}
        run: |
          sudo apt-get update
          sudo apt-get install -y libz3-dev pkg-config ninja-build
          cargo install --locked --git "$URL" gcn-tv
      - name: Build llc without the change, and with it
        run: |
          git checkout -q HEAD^
          cmake -S llvm -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DLLVM_TARGETS_TO_BUILD=AMDGPU
          ninja -C build llc
          cp build/bin/llc llc-baseline
          git checkout -q "$GITHUB_SHA"
          ninja -C build llc opt llvm-as
      - name: Check the tests
        # Status 3 means that a proof was lost and nothing was refuted.
        run: >
          gcn-tv lit llvm/test/CodeGen/AMDGPU --llc build/bin/llc --baseline ./llc-baseline
          --junit results/junit.xml --out results || test $? = 3
      - name: Write the report
        if: always()
        run: gcn-tv report results -o results/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gcn-tv
          path: results
