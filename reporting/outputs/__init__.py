"""The forms that results are shown in: a page, the terminal, a notebook and LaTeX."""
