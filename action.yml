name: ensemble check
description: Fail a change that touches a path which another agent has claimed.
branding:
  icon: lock
  color: blue

inputs:
  base:
    description: >-
      The branch or commit to compare with. By default the pull request's base, the merge group's
      parent, or the repository's default branch.
    default: ""
  branches:
    description: >-
      The branches whose claims are the change's own, separated by spaces or lines. By default
      the pull request's.
    default: ""
  agent:
    description: An agent whose claims are the change's own.
    default: ""
  require-claim:
    description: Whether a changed path that nobody has claimed fails too, `true` or `false`.
    default: "false"
  remote:
    description: The remote that has the ledger.
    default: origin
  ledger-ref:
    description: The ledger's ref, if the team has set `ensemble.ref`.
    default: ""
  working-directory:
    description: Where the repository is checked out.
    default: .

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    # From the action's own copy, so that its version is the one that the workflow pins.
    - name: Install ensemble-git
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv ensemble-git
        ensemble-git/bin/pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    # Values arrive as variables, never as script: a branch's name is anybody's text.
    - name: Check the claims
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base || github.event.merge_group.base_sha || github.base_ref || github.event.repository.default_branch }}
        BRANCHES: ${{ inputs.branches }}
        AGENT: ${{ inputs.agent }}
        REQUIRE_CLAIM: ${{ inputs.require-claim }}
        REMOTE: ${{ inputs.remote }}
        LEDGER_REF: ${{ inputs.ledger-ref }}
      run: |
        set -f -- --base="$BASE" --remote="$REMOTE" --format=github
        for branch in $BRANCHES; do set -- "$@" --branch="$branch"; done
        [ -z "$AGENT" ] || set -- "$@" --agent="$AGENT"
        case $REQUIRE_CLAIM in
          [Tt]rue | TRUE) set -- "$@" --require-claim ;;
          [Ff]alse | FALSE | "") ;;
          *) echo "::error::require-claim must be true or false"; exit 2 ;;
        esac
        [ -z "$LEDGER_REF" ] || git config -- ensemble.ref "$LEDGER_REF"
        "$RUNNER_TEMP/ensemble-git/bin/ensemble" check "$@"
