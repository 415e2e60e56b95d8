title: Homework 1
problems: {discounted_returns: 10, td_residuals: 20}
