# Add to .gitlab-ci.yml.
claims:
  stage: test
  needs: []
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # Whatever pip can install: OWNER is the account that hosts your copy. Pin a tag or a commit.
    ENSEMBLE_PACKAGE: git+https://github.com/OWNER/ensemble-git@main
  before_script:
    - pip install --quiet "$ENSEMBLE_PACKAGE"
  script:
    # In a fork's pipeline, origin is the fork, and the ledger is in the project that it targets.
    - |
      remote=origin
      if [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        remote=target
        git config remote.target.url "$CI_MERGE_REQUEST_PROJECT_URL.git"
      fi
    - ensemble check --base="$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --remote="$remote"
