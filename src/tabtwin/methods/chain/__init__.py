"""`chain`: by the chain rule, each variable is drawn given the ones before it, from a few small networks.

To follow a fit, start in `method.py`. It orders the variables (`ordering`), turns them into inputs (`encoding`,
`inputs`), trains each one's networks (`training`, `optimiser`, `network`, `head`), and calibrates the result
(`conditional`). `generator.py` draws rows.
"""
