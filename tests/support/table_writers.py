"""A COCO scene as the tables that people keep."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from support.writers import put


def frame_of(truth, records):
    """One row for each record, with names and corners."""
    images, classes = ({entry["id"]: entry for entry in truth[key]} for key in ("images", "categories"))
    rows = []
    for record in records:
        image, (x, y, width, height) = images[record["image_id"]], record["bbox"]
        row = {"filename": image["file_name"], "width": image["width"], "height": image["height"]}
        row |= {"class": classes[record["category_id"]]["name"], "xmin": x, "ymin": y, "xmax": x + width}
        rows.append(row | {"ymax": y + height} | ({"confidence": record["score"]} if "score" in record else {}))
    return pd.DataFrame(rows)


def tensorflow_truth(folder, truth):
    frame = frame_of(truth, truth["annotations"])
    empty = [image for image in truth["images"] if image["file_name"] not in set(frame["filename"])]
    background = "".join(f"{image['file_name']},{image['width']},{image['height']},,,,,\n" for image in empty)
    return put(folder / "labels.csv", frame.to_csv(index=False) + background)


def hub_table(truth):
    """One row for each image, as Hugging Face keeps them."""
    ids = [entry["id"] for entry in truth["categories"]]
    rows = []
    for image in truth["images"]:
        own = [record for record in truth["annotations"] if record["image_id"] == image["id"]]
        objects = {
            "bbox": [list(map(float, record["bbox"])) for record in own],
            "category": [ids.index(record["category_id"]) for record in own],
        }
        picture = {"bytes": b"not an image", "path": image["file_name"]}
        sizes = {key: image[key] for key in ("width", "height")}
        rows.append({"image_id": image["id"], "image": picture, **sizes, "objects": objects})
    label = {"_type": "ClassLabel", "names": [entry["name"] for entry in truth["categories"]]}
    features = {"objects": {"category": {"_type": "List", "feature": label}}}
    return pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def hub_truth(folder, truth):
    pq.write_table(hub_table(truth), put(folder / "hub.parquet", ""))
    return folder / "hub.parquet"


def pandas_found(folder, truth, found):
    return put(folder / "frame.csv", frame_of(truth, found).to_csv())


def json_lines_found(folder, truth, found):
    return put(folder / "found.jsonl", frame_of(truth, found).to_json(orient="records", lines=True))


def parquet_found(folder, truth, found):
    return put(folder / "found.parquet", frame_of(truth, found).to_parquet())
