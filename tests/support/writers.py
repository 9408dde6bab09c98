"""Write a scene in each format. Every writer returns the path to pass to detmap."""

import json
from pathlib import Path

from PIL import Image

from support.scenes import corners

_BNDBOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def put_image(path, size=(100, 100), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path, **options)


def _names(truth):
    return {entry["id"]: entry["name"] for entry in truth["categories"]}


def _by_image(truth, rows):
    for image in truth["images"]:
        yield image, Path(image["file_name"]).stem, [row for row in rows if row["image_id"] == image["id"]]


def _line(*values):
    return " ".join(map(str, values)) + "\n"


def _yolo_row(truth, image, row, *more):
    (x, y, width, height), scale = row["bbox"], [image["width"], image["height"]] * 2
    fractions = (
        value / side for value, side in zip((x + width / 2, y + height / 2, width, height), scale, strict=True)
    )
    return _line(list(_names(truth)).index(row["category_id"]), *fractions, *more)


def coco_truth(folder, truth):
    return put(folder / "truth.json", json.dumps(truth))


def yolo_truth(folder, truth):
    for image, stem, rows in _by_image(truth, truth["annotations"]):
        put_image(folder / "images/val" / image["file_name"], (image["width"], image["height"]))
        put(folder / f"labels/val/{stem}.txt", "".join(_yolo_row(truth, image, row) for row in rows))
    return put(folder / "data.yaml", f"val: images/val\nnames: {json.dumps(list(_names(truth).values()))}\n")


def voc_truth(folder, truth):
    for image, stem, rows in _by_image(truth, truth["annotations"]):
        objects = "".join(
            f"<object><name>{_names(truth)[row['category_id']]}</name><difficult>{row['iscrowd']}</difficult>"
            f"{_BNDBOX.format(*corners(row['bbox']))}</object>\n"
            for row in rows
        )
        size = f"<size><width>{image['width']}</width><height>{image['height']}</height></size>"
        put(
            folder / f"voc/{stem}.xml",
            f"<annotation><filename>{image['file_name']}</filename>{size}\n{objects}</annotation>\n",
        )
    return folder / "voc"


def cvat_truth(folder, truth):
    labels, images = "".join(f"<label><name>{name}</name></label>" for name in _names(truth).values()), ""
    for image, _, rows in _by_image(truth, truth["annotations"]):
        boxes = "".join(
            '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>\n'.format(
                _names(truth)[row["category_id"]], *corners(row["bbox"])
            )
            for row in rows
        )
        images += '<image name="{file_name}" width="{width}" height="{height}">\n{}</image>\n'.format(boxes, **image)
    return put(
        folder / "cvat.xml",
        f"<annotations><meta><task><labels>{labels}</labels></task></meta>\n{images}</annotations>\n",
    )


def named_truth(folder, truth):
    for _, stem, rows in _by_image(truth, truth["annotations"]):
        put(
            folder / f"named/{stem}.txt",
            "".join(_line(_names(truth)[row["category_id"]], *corners(row["bbox"])) for row in rows),
        )
    return folder / "named"


def _open_images(path, truth, rows, column, key):
    lines = [f"ImageID,LabelName,XMin,YMin,XMax,YMax,{column}"]
    for image, stem, own in _by_image(truth, rows):
        for row in own:
            edges = (
                edge / side
                for edge, side in zip(corners(row["bbox"]), [image["width"], image["height"]] * 2, strict=True)
            )
            lines.append(",".join(map(str, [stem, _names(truth)[row["category_id"]], *edges, row[key]])))
    return put(path, "\n".join(lines) + "\n")


def open_images_truth(folder, truth):
    return _open_images(folder / "boxes.csv", truth, truth["annotations"], "IsGroupOf", "iscrowd")


def open_images_found(folder, truth, found):
    return _open_images(folder / "found.csv", truth, found, "Score", "score")


def coco_found(folder, truth, found):
    return put(folder / "found.json", json.dumps(found))


def dataset_found(folder, truth, found):
    return put(folder / "wrapped.json", json.dumps(truth | {"annotations": found}))


def ultralytics_found(folder, truth, found):
    rows = [
        row
        | {
            "image_id": stem,
            "file_name": image["file_name"],
            "category_id": list(_names(truth)).index(row["category_id"]) + 1,
        }
        for image, stem, own in _by_image(truth, found)
        for row in own
    ]
    return put(folder / "run/predictions.json", json.dumps(rows))


def yolo_found(folder, truth, found):
    for image, stem, rows in _by_image(truth, found):
        if rows:
            put(
                folder / f"predict/labels/{stem}.txt",
                "".join(_yolo_row(truth, image, row, row["score"]) for row in rows),
            )
    return folder / "predict/labels"


def named_found(folder, truth, found):
    for _, stem, rows in _by_image(truth, found):
        put(
            folder / f"detected/{stem}.txt",
            "".join(_line(_names(truth)[row["category_id"]], row["score"], *corners(row["bbox"])) for row in rows),
        )
    return folder / "detected"


def devkit_found(folder, truth, found):
    for label, name in _names(truth).items():
        lines = [
            _line(stem, row["score"], *corners(row["bbox"]))
            for _, stem, rows in _by_image(truth, found)
            for row in rows
            if row["category_id"] == label
        ]
        put(folder / f"results/comp4_det_val_{name}.txt", "".join(lines))
    return folder / "results"


def kaggle_rows(truth, rows, *keys):
    """(image id, the cell of class, any `keys`, and corners)."""
    for image, _, own in _by_image(truth, rows):
        yield (
            image["id"],
            " ".join(
                _line(row["category_id"], *(row[key] for key in keys), *corners(row["bbox"])).strip() for row in own
            ),
        )


def saved(folder, *sides):
    for name, content in zip("ab", sides, strict=True):
        (folder / name).write_text(json.dumps(content))
    return folder / "a", folder / "b"
