"""Derivations, written from the pieces of the joint and the steps that the rules recorded."""
