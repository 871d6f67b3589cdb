"""Estimates, intervals and tests, shared by tournaments, experiments, analysis and studies."""
