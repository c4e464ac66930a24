"""Estimators as functions of the data: decision rules, their errors, and coverage."""
