"""Histories and related tables under a budget: people are simulated to match noisy counts, and then learned."""
