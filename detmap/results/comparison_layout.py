"""A comparison's `to_dict` in words and tables."""

from collections import Counter
from typing import Any

from detmap.base.errors import counted, printable
from detmap.base.tables import Table
from detmap.results.error_bars import APPROXIMATE, purpose
from detmap.results.markdown import markdown_table, markdown_text

Content = dict[str, Any]
_VALUES = ("old", "new", "difference", "low", "high")
_TITLES = ("old", "new", "change", "low", "high")
_MOST_CLASSES, _MOST_IMAGES, _MOST_NAMES = 30, 10, 4


def verdict(content: Content) -> str:
    title, old, new, difference, low, high, p_value = content["metric"].values()
    if difference is None:
        return f"{title} is undefined."
    move = f"{'rose' if difference > 0 else 'fell'} by {abs(difference):.4f}, from {old:.4f} to {new:.4f}"
    chance = "more than chance" if p_value <= 1 - content["level"] else "within chance"
    return (
        f"{title} {move if difference else f'stayed at {new:.4f}'}. That is {chance}: the "
        f"{content['level'] * 100:g}% interval of the change is {low:+.4f} to {high:+.4f} "
        f"({'p < 0.0001' if p_value < 0.0001 else f'p = {p_value:.2g}'})."
    )


def class_verdict(content: Content) -> str:
    moved = [row["difference"] for row in content["classes"] if row["moved"]]
    fell = sum(difference < 0 for difference in moved)
    outcome = f"{fell:,} fell and {len(moved) - fell:,} rose" if moved else "none moved"
    return (
        f"Classes with objects: {len(content['classes']):,}. In {content['class_metric']}, {outcome} by more than "
        f"chance (q <= {1 - content['level']:.3g}, corrected for testing many)."
    )


def _object_verdict(content: Content) -> str:
    point = content["point"]
    at = f"{point['measure']} {point['iou']:.3g}"
    if point["confidence"] is not None:
        at += f" and confidence {point['confidence']:.4g}"
        at += "" if point["chosen_by"] == "conf" else f" ({point['chosen_by']}, tuned on this data)"
    return (
        f"At {at}: {counted(point['lost'], 'object')} lost and {point['gained']:,} gained, in "
        f"{counted(len(content['images']), 'image')}. False positives: {point['old_fp']:,} before, "
        f"{point['new_fp']:,} now."
    )


def legend(content: Content) -> str:
    drawn = purpose(*(content[key] for key in ("level", "resamples", "unit", "units")))
    doubt = f" The intervals are approximate. {APPROXIMATE.format(unit=content['unit'])}"
    return (
        f"Old: {content['names']['old']}. New: {content['names']['new']}. "
        f"Protocol {content['protocol']}, geometry {content['geometry']}. {drawn}{doubt * content['approximate']}"
    )


def figure_table(content: Content) -> Table:
    titled = {change["title"]: change for change in (content["metric"], *content["figures"].values())}
    rows = [[title, *(change[key] for key in (*_VALUES, "p_value"))] for title, change in titled.items()]
    return Table(["figure", *_TITLES, "p"], rows, 4)


def _moved_classes(content: Content) -> list[str | Table]:
    moved = [row for row in content["classes"] if row["moved"]]
    rows = [[row[key] for key in ("name", "objects", *_VALUES, "q_value")] for row in moved]
    return _shortened(Table(["class", "objects", *_TITLES, "q"], rows, 4), _MOST_CLASSES)


def _changed_images(content: Content) -> list[str | Table]:
    names = {row["class_id"]: row["name"] for row in content["classes"]}

    def kinds(objects: list[Content]) -> str:
        tally = Counter(names[one["class_id"]] for one in objects).most_common()
        listed = [name if count == 1 else f"{name} ({count:,})" for name, count in tally[:_MOST_NAMES]]
        rest = sum(count for _, count in tally[_MOST_NAMES:])
        return ", ".join([*listed, f"{rest:,} more"] if rest else listed)

    rows = [
        [image["file_name"] or str(image["image_id"]), kinds(image["lost"]), kinds(image["gained"])]
        for image in content["images"]
    ]
    return _shortened(Table(["image", "lost", "gained"], rows), _MOST_IMAGES)


def _shortened(table: Table, most: int) -> list[str | Table]:
    if len(table.rows) > most:
        return [table._replace(rows=table.rows[:most]), f"The JSON output lists {len(table.rows) - most:,} more."]
    return [table] if table.rows else []


def _parts(content: Content) -> list[str | Table]:
    return [
        verdict(content),
        figure_table(content),
        class_verdict(content),
        *_moved_classes(content),
        _object_verdict(content),
        *_changed_images(content),
        legend(content),
        *(f"Note: {note}" for note in content["notes"]),
    ]


def as_text(content: Content) -> str:
    return "\n\n".join(printable(part) if isinstance(part, str) else part.text() for part in _parts(content))


def as_markdown(content: Content) -> str:
    return "\n\n".join(
        markdown_text(part)
        if isinstance(part, str)
        else markdown_table(part, tuple(filter(part.is_text, range(len(part.header)))))
        for part in _parts(content)
    )


def as_html(content: Content) -> str:
    return "".join((Table([""], [[part]]) if isinstance(part, str) else part).html() for part in _parts(content))
