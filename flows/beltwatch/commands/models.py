"""`beltwatch models`."""

import json

from beltwatch.detectors import catalogue


def models(as_json: bool) -> None:
    rows = [catalogue.describe(name) for name in catalogue.STOCK]
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        print("{name:12}{parameters:>12,} parameters {gflops:7.2f} GFLOPs at {input}".format(**row))
