"""The fault checks, in the order in which a level meets them: gross_range, flat_line, step, spike and surge."""
