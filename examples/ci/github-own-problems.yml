# For the instructor's private repository, which holds problems/ and solutions/.
# Learners can change neither this workflow nor the problems, and never hold the token.
name: Grade a learner
on:
  workflow_dispatch:
    inputs:
      repository:
        description: The learner's repository, as owner/name
        required: true
permissions:
  contents: read
jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          path: course
      - uses: actions/checkout@v7
        with:
          repository: ${{ inputs.repository }}
          token: ${{ secrets.READ_LEARNERS_TOKEN }}
          persist-credentials: false
          path: learner
      - uses: OWNER/grader@REF
        id: grader
        with:
          assignment: running_mean
          path: learner
          problems: course/problems
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.grader.outputs.results }}
        with:
          name: results
          path: ${{ steps.grader.outputs.results }}
