"""python -m bayes_sym is the bayes-sym command."""

from bayes_sym.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
