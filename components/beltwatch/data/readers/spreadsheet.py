"""CSV: one row per box, in pixels. A row with an image and no box says that the belt is clear."""

import csv
import io
import re
from itertools import islice

from beltwatch.common.errors import UserError
from beltwatch.data.readers.label_studio import read_task
from beltwatch.data.readers.names import split_named
from beltwatch.data.readers.source import Source

# Best name first, in lower case and without punctuation.
_COLUMNS = {
    "image": "imagename filename imagepath filepath image file path imageid img frame",
    "label": "classname labelname class label type category categoryname classid name",
    "left": "xmin x1 left bboxx xtl x",
    "top": "ymin y1 top bboxy ytl y",
    "right": "xmax x2 right xbr",
    "bottom": "ymax y2 bottom ybr",
    "width": "bboxwidth boxwidth w width",
    "height": "bboxheight boxheight h height",
    "split": "split subset set",
}
_HEADER_WITHIN = 20  # lines
csv.field_size_limit(2**24)  # Label Studio puts all of a frame's polygons in one cell


def _columns(cells: list[str]) -> dict[str, int] | None:
    names = [re.sub(r"[\W_]|\(px\)", "", cell.casefold()) for cell in cells]
    columns = {}
    for role, spellings in _COLUMNS.items():
        if found := next((name for name in spellings.split() if name in names), None):
            columns[role] = names.index(found)
    has_extent = {"right", "bottom"} <= set(columns) or {"width", "height"} <= set(columns)
    return columns if has_extent and {"image", "label", "left", "top"} <= set(columns) else None


def _find_header(text: str, path: str) -> tuple[str, list[str], dict[str, int]]:
    for line in islice(io.StringIO(text, newline=""), _HEADER_WITHIN):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if (columns := _columns(cells)) or "annotation_id" in cells:  # that is Label Studio's
                return delimiter, cells, columns or {}
    raise UserError(
        f"{path}: no header in its first {_HEADER_WITHIN} lines. It needs the columns "
        "image, class, xmin, ymin, xmax and ymax. If it holds no labels, move it away."
    )


def read_spreadsheet(source: Source, name: str) -> None:
    text, path = source.read_text(name), source.place(name)
    try:
        delimiter, header, columns = _find_header(text, path)
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        below_header = False
        for cells in rows:
            if cells == header:
                below_header = True
            elif below_header and any(cell.strip() for cell in cells):
                place = f"{path}, line {rows.line_num}"
                if any(cell.strip() for cell in cells[len(header) :]):
                    source.problems.append(f"{place}: more cells than the header. Quote the text.")
                    continue
                cells += [""] * (len(header) - len(cells))
                try:
                    if columns:
                        row = {role: cells[index].strip() for role, index in columns.items()}
                        _read_row(source, name, place, row)
                    else:
                        read_task(source, name, dict(zip(header, cells, strict=False)), place)
                except UserError as error:
                    source.problems.append(str(error))
        if not below_header:
            raise csv.Error("a quote above the header is never closed")
    except csv.Error as error:
        raise UserError(f"{path}: not a CSV file ({error}). Save it again as CSV.") from None


def _read_row(source: Source, name: str, place: str, row: dict[str, str]) -> None:
    if not row["image"]:
        source.problems.append(f"{place}: names no image. Fill it in, or remove the row.")
        return
    frame = source.claim(row["image"], name, place)
    if frame is None:
        return
    if row.get("split"):
        frame.split = split_named(row["split"])
        if frame.split is None:
            source.problems.append(f"{place}: split '{row['split']}' is not train, val or test.")
    corners = "right" in row and "bottom" in row
    extent = ("right", "bottom") if corners else ("width", "height")
    cells = [row[role] for role in ("left", "top", *extent)]
    if not any(cells) and not row["label"]:
        return
    if any(re.fullmatch(r"[1-9],\d{3}", cell) for cell in cells) and max(frame.size) >= 1000:
        source.problems.append(f"{place}: {cells} could hold thousands or decimals. Use 1234.5.")
        return
    try:
        left, top, right, bottom = (float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        source.problems.append(f"{place}: {cells} are not four numbers. Give the box in pixels.")
        return
    if not corners:
        right, bottom = left + right, top + bottom
    source.add_box(frame, row["label"], (left, top, right, bottom), place)
