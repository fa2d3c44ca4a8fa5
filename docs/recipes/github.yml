# Save as .github/workflows/claims.yml, and make the job `claims` a required check.
name: Claims

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  claims:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      # OWNER is the account that hosts your copy of ensemble-git. Pin a tag or a commit.
      - uses: OWNER/ensemble-git@main
        with:
          require-claim: false
