"""`grader new --from`: converts homework into problems. Its code is parsed here, and runs only in the sandbox.

1. `cells.py`, `statements.py` and `homework.py` read the file, and decide which statements are solutions.
2. `sources.py` gathers the tests. It selects the files to copy, and `discovery.py` and `otter.py` find the other tests.
3. `slicing.py` selects the setup that each of those needs, and `rendering.py` writes it as pytest code or a script.
4. `grouping.py` divides them into problems. `drafting.py` assembles each, with `handout.py` and `dependencies.py`.
5. `validation.py` compiles it without the tests that its reference fails, and `convert.py` writes the result.
"""
