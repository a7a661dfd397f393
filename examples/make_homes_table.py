"""Makes a table for `snug train homes.csv --image photo --target price --model cnn --categorical zip_code`.

Usage: python3 examples/make_homes_table.py HOUSES_FOLDER homes.csv

The folder is the Houses data set of Eman Ahmed and Mohamed Moustafa, "House price estimation from visual and textual
features" (2016). Line N of its HousesInfo.txt describes frontal/N_frontal.jpg.
"""

import csv
import os
import sys
from pathlib import Path


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    houses, table = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    lines = (houses / "HousesInfo.txt").read_text().splitlines()
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["photo", "bedrooms", "bathrooms", "area", "zip_code", "price"])
        for number, line in enumerate(lines, start=1):
            # snug takes a relative path from the table's own folder.
            writer.writerow([os.path.relpath(houses / f"frontal/{number}_frontal.jpg", table.parent), *line.split()])


if __name__ == "__main__":
    main()
