"""The long tail of ATen, in terms of expressions and the operators one folder up."""
