"""Studies that hold tfmuq to known truth, and to the figures of the paper it follows.

Run one as `python -m validation.fig5`, or all of them as `python -m validation`.
"""
