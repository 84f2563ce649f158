"""Recursion, generators and sets."""
import sys


def place(size, row, columns, rising, falling):
    if row == size:
        return 1
    return sum(place(size, row + 1, columns | {column}, rising | {row + column}, falling | {row - column})
               for column in range(size)
               if column not in columns and row + column not in rising and row - column not in falling)


for _ in range(int(sys.argv[1]) * 4):
    print(place(9, 0, set(), set(), set()))
