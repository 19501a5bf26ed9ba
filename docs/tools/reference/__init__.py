"""The parts of `make_reference.py`. Each page is made as a sequence of Markdown blocks."""
