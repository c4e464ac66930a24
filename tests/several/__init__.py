"""Random models with several unknowns, their oracles, and checks of every public call on them.

A generator (`networks`, `continuous`, ...) has `draw(seed)`, which gives a case with its model's
`text`. Each module named `check_*` has CHECKS, a mapping from a generator's name to functions
`check(case, rng)`. A check asserts; it catches an error of ours only where the oracle says that
the error is due. `python tests/several/run.py --help` runs many seeds.
"""
