title: Greatest absolute error
function: gae
statement: Return the greatest absolute value in `errors`.
starter: |
  def gae(errors: list):
      ...
reference: |
  def gae(errors):
      return max(abs(error) for error in errors)
cases:
  - args: {errors: [1, 3]}
  - args: {errors: [1, -5]}
    hidden: true
