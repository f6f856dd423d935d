# Compares a pull request's suites with those of its merge base, and posts the result.
name: Compare

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: compare-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    # A fork's code must not run on our own machines.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 45
    outputs:
      artifact: ${{ steps.upload.outputs.artifact-url }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
      - name: Build the merge base and the branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git worktree add --force --detach "$RUNNER_TEMP/base" "$(git merge-base "$BASE" HEAD)"
          for checkout in "$RUNNER_TEMP/base" .; do
            "$checkout/scripts/setup" gpuexpect_cli suites kernel_suites
          done
      - name: Compare
        run: >-
          build/bin/gpuexpect compare "$RUNNER_TEMP/base/build" build --program '*suites'
          --markdown build/comparison/summary.md --json build/comparison/result.json
          --html build/comparison/index.html
      - uses: actions/upload-artifact@v7
        id: upload
        if: ${{ !cancelled() }}
        with:
          name: comparison-${{ github.run_attempt }}
          path: build/comparison/

  # A job of its own, so that the branch's code never has a token that can write.
  post:
    needs: compare
    if: ${{ !cancelled() && needs.compare.outputs.artifact != '' }}
    runs-on: ubuntu-latest
    permissions:
      actions: read
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      NUMBER: ${{ github.event.pull_request.number }}
      # The token's account is that of every workflow, so this tells our comment from the others.
      MARK: <!-- gpuexpect compare ${{ github.workflow }} -->
      PAGE: ${{ needs.compare.outputs.artifact }}
    steps:
      - run: |
          gh run download "$GITHUB_RUN_ID" --name "comparison-$GITHUB_RUN_ATTEMPT"
          { echo "$MARK"; cat summary.md; printf '\n[The plots and the timelines](%s)\n' "$PAGE"; } >comment.md
          ours=$(gh api --paginate "repos/$GH_REPO/issues/$NUMBER/comments" --jq \
            '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
          if [ -n "$ours" ]; then
            gh api --silent --method PATCH "repos/$GH_REPO/issues/comments/${ours%%$'\n'*}" --field body=@comment.md
          else
            gh pr comment "$NUMBER" --body-file comment.md
          fi
