"""What applications store, and no model draws: references, trees, counters, attributes, slugs and addresses.

Each is a fill. It is found in the real tables, and sets some cells of a twin once its rows are drawn.
"""
