"""The benchmark. Each module here is a topic; `harness/` runs them. See README.md."""
