"""`chain`: by the chain rule, each variable is drawn given the ones before it, from a few small networks.

To follow a fit, start in `method.py`. It orders the variables (`ordering`), turns them into inputs (`encoding`,
`inputs`), fits each one (`variable_fit`), and calibrates the result (`conditional`). A variable's fit trains its
networks (`linear_start`, `training`, `optimiser`, `network`, `head`), and then undoes their shrinkage
(`moment_matching`). `generator.py` draws rows.
"""
