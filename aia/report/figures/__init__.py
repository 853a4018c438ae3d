"""Figures, as matplotlib objects. `style.canvas` starts one and `style.png` renders it."""
