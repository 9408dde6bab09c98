"""Write a workload ten times over, each copy under new image ids.

python tenfold.py FOLDER OUT_DIR
"""

import json
import sys
from pathlib import Path

from workload_files import save


def tenfold(rows, **steps):
    return [row | {key: row[key] + copy * step for key, step in steps.items()} for copy in range(10) for row in rows]


if __name__ == "__main__":
    truth, found = (json.loads(Path(sys.argv[1], name).read_bytes()) for name in ("gt.json", "pred.json"))
    step = max(image["id"] for image in truth["images"])
    images = [image | {"file_name": f"{image['id']}.jpg"} for image in tenfold(truth["images"], id=step)]
    annotations = tenfold(truth["annotations"], image_id=step, id=len(truth["annotations"]))
    save(Path(sys.argv[2]), images, annotations, truth["categories"], tenfold(found, image_id=step))
