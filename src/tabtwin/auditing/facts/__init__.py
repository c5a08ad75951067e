"""Plain facts, mined from the real cells and tested on the twin. Of the fit they know only what the user declared.

`mining` runs the miners. Each looks for facts in the training rows, and `Sheet.fact` confirms one on the holdout.
"""
