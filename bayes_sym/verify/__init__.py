"""Claims: proofs, counterexamples and the usual slips."""
