# Save as .gitlab-ci.yml. Set GRADER_SOURCE to your copy of grader, and list the assignment's problems.
grade:
  image: python:3.15
  variables:
    GRADER_SOURCE: git+https://gitlab.example.com/OWNER/grader.git@REF
  script:
    # The learner may have committed a report, or a link, by this name.
    - rm -rf "$CI_PROJECT_DIR/grader.xml"
    # Away from the checkout, whose files could stand in for pip.
    - cd "$(mktemp -d)"
    - python3 -I -m venv --without-pip venv
    - python3 -I -m pip --python venv install --quiet "$GRADER_SOURCE"
    - venv/bin/python -I -m grader grade "$CI_PROJECT_DIR" --learner "$CI_PROJECT_PATH"
      --problem td_residuals --problem gae --format junit > "$CI_PROJECT_DIR/grader.xml"
  artifacts:
    when: always
    reports:
      junit: grader.xml
