"""The spellings of a missing value in a table cell."""

#: Cell values that mean "no value", in lower case.
MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "-", "?", "unknown"})
