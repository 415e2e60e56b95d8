"""The code that runs inside every sandbox, in the same process as the solution.

The solution can modify any of it, but gains nothing, because the process holds no expected value. The checks on
imports, forbidden names, arguments and step counts exist to give feedback. They are not the security boundary.
"""
