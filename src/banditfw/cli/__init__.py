"""The command line: parsing and printing only.

Commands import the library inside their functions, so that `--help` is immediate.
"""
