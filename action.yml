name: grader
description: Grades a repository's solutions in a sandbox, with annotations and a summary. Needs a Linux runner.
inputs:
  assignment:
    description: The ids of the problems to solve, separated by spaces, commas or lines. Each one must pass.
    default: ""
  assignment-file:
    description: In place of `assignment`, a file of problems and points, outside the learner's checkout.
    default: ""
  path:
    description: The directory of the learner's work, inside the workspace.
    default: .
  problems:
    description: A directory of problems, or a published copy, outside the learner's checkout. By default, the bundled bank.
    default: ""
  seed:
    description: A number that draws other generated cases.
    default: ""
outputs:
  results:
    description: A directory with results.json, grades.csv, report.html and the feedback file.
    value: ${{ steps.grade.outputs.results }}
  points:
    description: With `assignment-file`, the learner's total.
    value: ${{ steps.grade.outputs.points }}
  max-points:
    description: With `assignment-file`, what the required problems are worth.
    value: ${{ steps.grade.outputs.max-points }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.15" # Explicit, so that a .python-version in the learner's checkout is not read.
        update-environment: false # Later steps keep their PATH.
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # setup-python's problem matcher would turn a traceback that a solution prints into an annotation.
        echo "::remove-matcher owner=python::"
        # Outside the checkout, whose files could shadow pip or configure it.
        cd "$RUNNER_TEMP"
        home=$(mktemp -d "$RUNNER_TEMP/grader.XXXXXX")
        "$PYTHON" -I -m venv --without-pip "$home/venv"
        "$PYTHON" -I -m pip --python "$home/venv" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "home=$home" >> "$GITHUB_OUTPUT"
    - id: grade
      shell: bash
      env:
        GRADER_HOME: ${{ steps.install.outputs.home }}
        ASSIGNMENT: ${{ inputs.assignment }}
        ASSIGNMENT_FILE: ${{ inputs.assignment-file }}
        WORK: ${{ inputs.path }}
        BANK: ${{ inputs.problems }}
        SEED: ${{ inputs.seed }}
      run: |
        refuse() { echo "::error title=Not graded::$1"; exit 2; }
        within() { [[ $1/ == "$2"/* ]]; }
        cd -P "$GITHUB_WORKSPACE"

        # Without the list, partial work would pass.
        read -ra ids <<< "${ASSIGNMENT//[$',\r\n']/ }"
        [ "${#ids[@]}" -gt 0 ] || [ -n "$ASSIGNMENT_FILE" ] ||
          refuse "The input 'assignment' must list the problems, or 'assignment-file' must be given."
        options=("${ids[@]/#/--problem=}" ${SEED:+"--seed=$SEED"})

        work=$(realpath -ms -- "${WORK:-.}")
        within "$work" "$PWD" || refuse "The input 'path' must be inside the workspace."
        [ "$work" = "$(realpath -m -- "$work")" ] || refuse "The input 'path' leads through a link."
        [ -d "$work" ] || refuse "The input 'path' is not a directory."
        checkout=$work
        until [ "$checkout" = "$PWD" ] || { [ -d "$checkout/.git" ] && [ ! -L "$checkout/.git" ]; }; do
          checkout=${checkout%/*}
        done

        if [ -n "$BANK" ]; then
          bank=$(realpath -m -- "$BANK")
          for trusted in "$bank" "$(realpath -ms -- "$BANK")" "${bank%/*}/solutions"; do
            if within "$trusted" "$checkout"; then
              refuse "The problems or their solutions are inside the learner's checkout. Check them out beside it."
            fi
          done
          options+=("--problems=$bank")
        fi

        if [ -n "$ASSIGNMENT_FILE" ]; then
          file=$(realpath -m -- "$ASSIGNMENT_FILE")
          if within "$file" "$checkout" || within "$(realpath -ms -- "$ASSIGNMENT_FILE")" "$checkout"; then
            refuse "The assignment file is inside the learner's checkout. Check it out beside it."
          fi
          options+=("--assignment=$file")
        fi

        results=$(mktemp -d "$GRADER_HOME/results.XXXXXX")
        echo "results=$results" >> "$GITHUB_OUTPUT"
        cd "$checkout"  # Annotations name files from the root of the repository.
        status=0
        GRADER_PROBLEMS="" GRADER_CACHE="$GRADER_HOME/cache" "$GRADER_HOME/venv/bin/python" -I -m grader grade \
          ".${work#"$checkout"}" "${options[@]}" --learner="$GITHUB_REPOSITORY" \
          --sandbox=linux --format=github --out="$results" || status=$?
        if [ -n "$ASSIGNMENT_FILE" ] && [ "$status" -le 1 ]; then
          "$GRADER_HOME/venv/bin/python" -I -c 'import json, sys; print(sys.argv[1] % json.load(sys.stdin.buffer)["marks"][0])' \
            $'points=%(total).10g\nmax-points=%(possible).10g' < "$results/results.json" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"
