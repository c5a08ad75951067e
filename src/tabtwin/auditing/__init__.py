"""Three tables in, typed results and verdicts out. It knows no method.

`measuring` runs every check, and each gives a result that holds no judgement. `grading` holds the thresholds, and turns
results into levels. The words for both are in `tabtwin.report`. `of_cells` runs the checks that guess nothing.
"""
