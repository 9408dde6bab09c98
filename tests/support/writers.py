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


def labelme_truth(folder, truth):
    for image, stem, rows in _by_image(truth, truth["annotations"]):
        shapes = [
            {"label": _names(truth)[row["category_id"]], "points": [box[2:], box[:2]], "shape_type": "rectangle"}
            for row, box in ((row, corners(row["bbox"])) for row in rows)
        ]
        size = {"imageWidth": image["width"], "imageHeight": image["height"]}
        content = {"shapes": shapes, "imagePath": f"..\\images\\{image['file_name']}", **size}
        put(folder / f"labelme/{stem}.json", json.dumps(content))
    return folder / "labelme"


def label_studio_region(kind, label, size, **value):
    sides = {"original_width": size[0], "original_height": size[1]}
    return {"type": f"{kind}labels", **sides, "value": value | {f"{kind}labels": [label]}}


def label_studio_truth(folder, truth):
    tasks = []
    for image, _, rows in _by_image(truth, truth["annotations"]):
        size, regions = (image["width"], image["height"]), []
        for row in rows:
            x, y, width, height = (100 * value / side for value, side in zip(row["bbox"], size * 2, strict=True))
            label = _names(truth)[row["category_id"]]
            regions.append(label_studio_region("rectangle", label, size, x=x, y=y, width=width, height=height))
        data = {"image": f"/data/upload/3/0a1b2c3d-{image['file_name']}"}
        tasks.append({"annotations": [{"result": regions}], "data": data})
    return put(folder / "project.json", json.dumps(tasks))


def darknet_truth(folder, truth):
    yolo_truth(folder, truth)
    put(folder / "data/obj.names", "\n".join(_names(truth).values()))
    put(folder / "data/test.txt", "\n".join(f"images/val/{image['file_name']}" for image in truth["images"]))
    return put(folder / "data/obj.data", "train = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names\n")


def ndjson_truth(folder, truth):
    lines = [{"type": "dataset", "task": "detect", "class_names": dict(enumerate(_names(truth).values()))}]
    for image, _, rows in _by_image(truth, truth["annotations"]):
        boxes = [list(map(float, _yolo_row(truth, image, row).split())) for row in rows]
        about = {"file": image["file_name"], "width": image["width"], "height": image["height"]}
        lines.append({"type": "image", **about, "split": "val", "annotations": {"boxes": boxes}})
    lines.append(lines[1] | {"file": "other.jpg", "split": "train"})
    return put(folder / "data.ndjson", "\n".join(map(json.dumps, lines)))


def _kitti(folder, truth, rows, *keys):
    for _, stem, own in _by_image(truth, rows):
        lines = (
            _line(_names(truth)[row["category_id"]], 0, 0, -10, *corners(row["bbox"]), *[-1] * 7, *map(row.get, keys))
            for row in own
        )
        put(folder / f"{stem}.txt", "".join(lines))
    return folder


def kitti_truth(folder, truth):
    for image in truth["images"]:
        put_image(folder / "image_2" / image["file_name"], (image["width"], image["height"]))
    return _kitti(folder / "label_2", truth, truth["annotations"])


def kitti_found(folder, truth, found):
    return _kitti(folder / "kitti", truth, found, "score")


def darknet_found(folder, truth, found):
    frames = []
    for image, _, rows in _by_image(truth, found):
        objects = []
        for row in rows:
            label, *box = map(float, _yolo_row(truth, image, row).split())
            about = {"class_id": int(label), "name": _names(truth)[row["category_id"]], "confidence": row["score"]}
            keys = ("center_x", "center_y", "width", "height")
            objects.append(about | {"relative_coordinates": dict(zip(keys, box, strict=True))})
        frames.append({"frame_id": len(frames) + 1, "filename": f"C:|new|{image['file_name']}", "objects": objects})
    return put(folder / "result.json", json.dumps(frames).replace("|", "\\"))  # unescaped, as Darknet prints it
