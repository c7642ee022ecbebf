"""A whole project as one file of JSON Lines: a header that lists its tables, then each table's rows as arrays.

Rows have no ids. A reference is the number of the row that it means in that row's table, counted from 0.
"""

FORMAT_KEY, FORMAT = "healthbench_web_project", 1
