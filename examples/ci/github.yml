# Save as .github/workflows/grade.yml. Replace OWNER/grader@REF with your copy of grader, at a commit or a tag.
name: Grade
on: [push, pull_request]
permissions:
  contents: read
jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/grader@REF
        with:
          assignment: td_residuals gae
