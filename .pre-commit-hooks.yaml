- id: ensemble-commit
  name: ensemble claims
  description: Refuse a commit that changes a path which another agent has claimed.
  entry: ensemble hooks run pre-commit
  language: python
  stages: [pre-commit, pre-merge-commit]
  minimum_pre_commit_version: "3.2.0"
  # The list of files leaves out deletions, and a hook that passes has its warnings hidden.
  always_run: true
  pass_filenames: false
  verbose: true

- id: ensemble-push
  name: ensemble claims (push)
  description: Refuse a push that changes a path which another agent has claimed.
  entry: ensemble hooks run pre-push
  language: python
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
  always_run: true
  pass_filenames: false
  verbose: true
