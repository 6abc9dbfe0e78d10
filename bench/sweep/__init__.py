"""The cases of the operators suite. To cover an operator, add a row to table.py."""
